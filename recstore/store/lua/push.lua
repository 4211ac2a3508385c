#!lua
-- Appends entries, all or none, and returns the id of the last.
-- ARGV after the first four: kind, payload, number of events, for each entry.
local events, packed, state = KEYS[1], KEYS[2], KEYS[3]
local format, default_limit, counted = tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3])
local changes_model = ARGV[4] == '1'

local stored_format, limit = unpack(redis.call('HMGET', state, 'format', 'max_backlog'))
if tonumber(stored_format or 0) > format then
  return redis.error_reply('FORMAT ' .. stored_format)
end

-- `packed` counts the events beyond the first in each entry.
local backlog = redis.call('XLEN', events)
if backlog == 0 then
  -- Not DEL: while a Cluster migrates the slot, making the key again would fail half way through.
  redis.call('SET', packed, 0, 'XX')
else
  backlog = backlog + (redis.call('GET', packed) or 0)
end
limit = limit or default_limit
if counted > 0 and backlog + counted > tonumber(limit) then
  return redis.error_reply('BACKLOG ' .. limit)
end

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Ids that are ahead of the clock just count up, so a write that Redis has lost would share its
-- id, and so its receipt, with the next one. The microseconds tell them apart.
local function add(fields)
  local id = redis.pcall('XADD', events, string.format('%d-*', now), unpack(fields))
  if type(id) ~= 'string' then
    local stream = redis.call('XINFO', 'STREAM', events)
    for at = 1, #stream, 2 do
      if stream[at] == 'last-generated-id' then
        local unique = string.format('%s-%s%06d', string.match(stream[at + 1], '^%d+'), clock[1], clock[2])
        id = redis.pcall('XADD', events, unique, unpack(fields))
      end
    end
  end
  return type(id) == 'string' and id or redis.call('XADD', events, '*', unpack(fields))
end

local id
for at = 5, #ARGV, 3 do
  local fields = { ARGV[at], ARGV[at + 1], 'count', ARGV[at + 2] }
  if stored_format ~= '1' then -- a worker of 0.1 would miscount the backlog
    fields[5], fields[6] = 'at', string.format('%d', now)
  end
  id = add(fields)
  if ARGV[at + 2] ~= '1' then
    redis.call('INCRBY', packed, ARGV[at + 2] - 1)
  end
end
if changes_model then
  redis.call('HSET', state, 'reconfigured', id)
end
return id
