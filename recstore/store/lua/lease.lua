#!lua flags=allow-oom
-- Announces a worker, and takes or renews the lease. Returns 1 if the worker holds it.
-- A holder hands the lease to a standby that holds at least two namespaces fewer.
local lease, workers = KEYS[1], KEYS[2]
local name, lease_ms, load = ARGV[1], ARGV[2], tonumber(ARGV[3])

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
redis.call('HSET', workers, name, string.format('%d %d', now + lease_ms, load))
redis.call('PEXPIRE', workers, lease_ms)

local holder = redis.call('GET', lease)
if holder and holder ~= name then
  return 0
end

local heir, heir_load = name, load - 1
local present = redis.call('HGETALL', workers)
for at = 1, #present, 2 do
  local expiry, other_load = string.match(present[at + 1], '(%d+) (%d+)')
  if tonumber(expiry) < now then
    redis.call('HDEL', workers, present[at])
  elseif tonumber(other_load) < heir_load and expiry - now > lease_ms * 0.75 then
    heir, heir_load = present[at], tonumber(other_load)
  end
end
if heir ~= name then
  redis.call('HSET', workers, heir, string.format('%d %d', now + lease_ms * 0.75, heir_load + 1))
end
redis.call('SET', lease, heir, 'PX', lease_ms)
return heir == name and 1 or 0
