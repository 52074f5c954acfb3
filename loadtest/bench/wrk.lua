-- Sends the raw request given as the first argument and prints the totals as JSON. In the request,
-- {page} counts round the number of pages in the second argument, and {visitor} never repeats.
-- There is no response(): reading each answer in Lua would make wrk slower than the servers.
local template, pages, varies
local number = -1

function init(args)
  template, pages = args[1], tonumber(args[2])
  varies = template:find("{", 1, true)
end

function request()
  if not varies then return template end
  number = number + 1
  return (template:gsub("{(%a+)}", { page = number % pages, visitor = 1000000000 + number }))
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\n{"requests":%d,"bytes":%d,"seconds":%f,"errors":%d,"p999Ms":%f}\n',
    summary.requests, summary.bytes, summary.duration / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(99.9) / 1000))
end
