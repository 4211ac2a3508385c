#!lua flags=allow-oom
-- A worker's part in a round of refreshing. Returns nothing once the round is over or its holder
-- has gone, so that a worker which was paused never writes over what came later.
-- ARGV after the ticket: "take"; or "done", a share and the worker; or "put", and for each user
-- their hash, id and list.
local round, acted, recs, state = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local ticket, action = ARGV[1], ARGV[2]

local open = redis.call('HMGET', round, 'ticket', 'holder')
if open[1] ~= ticket or open[2] ~= redis.call('HGET', state, 'holder') then
  return false
end
redis.call('HINCRBY', round, 'steps', 1)
if action == 'take' then
  local share = redis.call('HINCRBY', round, 'taken', 1) - 1
  local users = redis.call('HGET', round, 'users:' .. share)
  return users and { share, users }
elseif action == 'done' then
  return redis.call('HSET', round, 'done:' .. ARGV[3], ARGV[4])
end
for at = 3, #ARGV, 3 do
  -- Whoever has acted since the round began has a newer list already.
  if redis.call('SISMEMBER', acted, ARGV[at]) == 0 then
    if ARGV[at + 2] == '' then
      redis.call('HDEL', recs, ARGV[at + 1])
    else
      redis.call('HSET', recs, ARGV[at + 1], ARGV[at + 2])
    end
  end
end
return 1
