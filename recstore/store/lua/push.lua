#!lua
-- Appends entries, all or none, and returns the id of the last.
-- ARGV after the first three: field, payload, number of events, for each entry.
local events, packed, state = KEYS[1], KEYS[2], KEYS[3]
local format, default_limit, counted = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3])

local stored = redis.call('HMGET', state, 'format', 'max_backlog')
if tonumber(stored[1] or 0) > format then
  return redis.error_reply('FORMAT ' .. stored[1])
end

-- `packed` counts the events beyond the first in each entry.
local backlog = redis.call('XLEN', events)
if backlog == 0 then
  redis.call('DEL', packed)
else
  backlog = backlog + (redis.call('GET', packed) or 0)
end
local limit = stored[2] or default_limit
if counted > 0 and backlog + counted > tonumber(limit) then
  return redis.error_reply('BACKLOG ' .. limit)
end

local id
for at = 4, #ARGV, 3 do
  id = redis.call('XADD', events, '*', ARGV[at], ARGV[at + 1], 'count', ARGV[at + 2])
  if ARGV[at + 2] ~= '1' then
    redis.call('INCRBY', packed, ARGV[at + 2] - 1)
  end
end
return id
