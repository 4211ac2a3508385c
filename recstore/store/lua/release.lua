#!lua flags=allow-oom
-- Gives up the lease, unless it has passed to someone else, so that a standby need not wait.
local lease, workers = KEYS[1], KEYS[2]
local name = ARGV[1]

redis.call('HDEL', workers, name)
if redis.call('GET', lease) == name then
  redis.call('DEL', lease)
end
return 1
