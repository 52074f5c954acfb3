/**
 * What Redis holds, each key after the prefix and the format version:
 *
 * - `page:<address>`, a hash: `meta:<key>` is "id builtAt keepUntil", `data:<key>` the sealed copy,
 *   `alias:<key>` the key that stands in for it, and `volatile` marks that a visitor's write invalidates it.
 * - `lock:<key>`, a hash: each holder's id to "blocksUntil livesUntil", and `wanted` if somebody waits.
 * - `purges`, a hash: `epoch` names this log, `count` is its length, `<n>` is "id json", and `id:<id>` is n.
 * - `machines`, a sorted set of when each was last heard.
 *
 * All times are Redis's own, so the machines' clocks do not matter.
 */

export const MAX_LOGGED_PURGES = 10_000
/** Fields of one address: 64 variants, with room for their aliases. */
const MAX_PAGE_FIELDS = 200
const MACHINE_SILENT_MS = 4000

const NOW = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function whole(number) return string.format('%.0f', number) end
local function hold(lock, id, blocksUntil, lockTimeout)
  redis.call('HSET', lock, id, whole(blocksUntil) .. ' ' .. whole(now + lockTimeout))
  if redis.call('PTTL', lock) < lockTimeout * 2 then redis.call('PEXPIRE', lock, whole(lockTimeout * 2)) end
end`

export const scripts = {
  /** Looks at the shared page and takes the lock in one step, so nothing can be stored in between. */
  claim: {
    numberOfKeys: 3,
    lua: `${NOW}
local page, lock, purges = KEYS[1], KEYS[2], KEYS[3]
local key, have, id, lockTimeout, maxHolders = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
key = redis.call('HGET', page, 'alias:' .. key) or key
local copyId, builtAt, keepUntil = string.match(redis.call('HGET', page, 'meta:' .. key) or '', '(%S+) (%d+) (%d+)')
if copyId and copyId ~= have and now < tonumber(keepUntil) then
  local count = tonumber(redis.call('HGET', purges, 'count') or 0)
  return { 'copy', count, now - builtAt, keepUntil - now, copyId, redis.call('HGET', page, 'data:' .. key) }
end
local fields, holders, freeAt, firstLapse = redis.call('HGETALL', lock), 0, now, math.huge
for at = 1, #fields, 2 do
  local blocksUntil, livesUntil = string.match(fields[at + 1], '(%d+) (%d+)')
  if livesUntil and tonumber(livesUntil) > now then
    holders = holders + 1
    freeAt = math.max(freeAt, tonumber(blocksUntil))
    firstLapse = math.min(firstLapse, tonumber(livesUntil))
  elseif livesUntil then redis.call('HDEL', lock, fields[at]) end
end
if holders >= maxHolders then freeAt = math.max(freeAt, firstLapse) end
if freeAt > now then
  redis.call('HSET', lock, 'wanted', '')
  return { 'wait', freeAt - now }
end
hold(lock, id, now + lockTimeout, lockTimeout)
return { 'build' }`,
  },

  /** Shows that a holder lives. With `blocking`, its lockTimeout starts over. */
  renew: {
    numberOfKeys: 1,
    lua: `${NOW}
local lock, id, lockTimeout, blocking = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
local blocksUntil = string.match(redis.call('HGET', lock, id) or '', '%d+')
if blocksUntil then hold(lock, id, blocking and now + lockTimeout or tonumber(blocksUntil), lockTimeout) end`,
  },

  /** Only a lock's holder can release it, or store a page under it. */
  release: {
    numberOfKeys: 2,
    lua: `${NOW}
local page, lock = KEYS[1], KEYS[2]
local id, kind, channel, news = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if redis.call('HDEL', lock, id) == 0 then return end
local wanted = redis.call('HEXISTS', lock, 'wanted')
local alone = redis.call('HLEN', lock) == wanted
if alone or kind == 'built' or kind == 'private' then redis.call('DEL', lock) end
if wanted == 1 and (alone or kind ~= 'failed') then redis.call('PUBLISH', channel, news) end
if not ARGV[5] then return end
local copyId, age, keepFor, volatile, data, key = ARGV[5], tonumber(ARGV[6]), tonumber(ARGV[7]), ARGV[8], ARGV[9], ARGV[10]
if redis.call('HLEN', page) > ${MAX_PAGE_FIELDS} then redis.call('DEL', page) end
redis.call('HSET', page, 'meta:' .. key, copyId .. ' ' .. whole(now - age) .. ' ' .. whole(now + keepFor), 'data:' .. key, data)
redis.call('HDEL', page, 'alias:' .. key)
for at = 11, #ARGV do redis.call('HSET', page, 'alias:' .. ARGV[at], key) end
if volatile == '1' then redis.call('HSET', page, 'volatile', '') end
if redis.call('PTTL', page) < keepFor then redis.call('PEXPIRE', page, whole(keepFor)) end`,
  },

  /** Adds a purge to the log, once however many machines bring it. */
  logPurge: {
    numberOfKeys: 1,
    lua: `
local purges, epoch, channel, id, json = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if redis.call('HGET', purges, 'epoch') ~= epoch then return redis.error_reply('the purge log was replaced') end
local known = redis.call('HGET', purges, 'id:' .. id)
if known then return tonumber(known) end
local count = redis.call('HINCRBY', purges, 'count', 1)
redis.call('HSET', purges, count, id .. ' ' .. json, 'id:' .. id, count)
local oldest = redis.call('HGET', purges, count - ${MAX_LOGGED_PURGES})
if oldest then redis.call('HDEL', purges, count - ${MAX_LOGGED_PURGES}, 'id:' .. string.match(oldest, '%S+')) end
redis.call('PUBLISH', channel, count .. ' ' .. id .. ' ' .. json)
return count`,
  },

  /** Reports this machine as alive, and starts the purge log if there is none. */
  beat: {
    numberOfKeys: 2,
    lua: `${NOW}
local purges, machines, id, newEpoch, channel = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
redis.call('HSETNX', purges, 'epoch', newEpoch)
redis.call('ZREMRANGEBYSCORE', machines, '-inf', whole(now - ${MACHINE_SILENT_MS}))
if redis.call('ZADD', machines, whole(now), id) == 1 then redis.call('PUBLISH', channel, '') end
redis.call('PEXPIRE', machines, ${MACHINE_SILENT_MS})
return { redis.call('HGET', purges, 'epoch'), tonumber(redis.call('HGET', purges, 'count') or 0), redis.call('ZRANGE', machines, 0, -1) }`,
  },
}
