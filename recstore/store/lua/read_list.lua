#!lua flags=no-writes
-- A cached list, then for each of its first n items: its details, 1 if it has none, or 0 if it
-- is gone. The list may await a refresh, so it can name an item that was deleted since.
local lists, norms, details, state = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, n, format = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local stored_format = redis.call('HGET', state, 'format')
if tonumber(stored_format or 0) > format then
  return redis.error_reply('FORMAT ' .. stored_format)
end
local list = redis.call('HGET', lists, owner)
if not list then
  return {}
end
local items = cjson.decode(list).items
n = math.min(n, #items)
local liked = redis.call('HMGET', norms, unpack(items, 1, n))
local reply = redis.call('HMGET', details, unpack(items, 1, n))
for at = 1, n do
  reply[at] = liked[at] and (reply[at] or 1) or 0
end
reply[n + 1] = list
return reply
