-- Sends the raw request given as the first argument and prints the totals as JSON. In the request,
-- {page} counts round the number of pages in the second argument, and {visitor} never repeats.
-- There is no response(): reading each answer in Lua would make wrk slower than the servers.
local template, pages
-- The request in pieces, with the placeholders' names between them. A gsub for each request would make wrk
-- slower than the servers too.
local pieces, slots = {}, {}
local number = -1

function init(args)
  template, pages = args[1], tonumber(args[2])
  for text, name in (template .. "{end}"):gmatch("(.-){(%a+)}") do
    pieces[#pieces + 1] = text
    if name ~= "end" then
      pieces[#pieces + 1] = ""
      slots[#slots + 1] = { at = #pieces, name = name }
    end
  end
end

function request()
  if #slots == 0 then return template end
  number = number + 1
  for _, slot in ipairs(slots) do
    pieces[slot.at] = slot.name == "page" and number % pages or 1000000000 + number
  end
  return table.concat(pieces)
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\n{"requests":%d,"bytes":%d,"seconds":%f,"errors":%d,"p999Ms":%f}\n',
    summary.requests, summary.bytes, summary.duration / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(99.9) / 1000))
end
