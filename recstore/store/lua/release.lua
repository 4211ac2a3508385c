#!lua flags=allow-oom
-- Withdraws a worker. Returns 1 if that frees the lease, and another worker may want it.
local state, name = KEYS[1], ARGV[1]

redis.call('HDEL', state, 'worker:' .. name, 'follows:' .. name)
if redis.call('HGET', state, 'holder') ~= name then
  return 0
end
redis.call('HDEL', state, 'holder')
for _, field in ipairs(redis.call('HKEYS', state)) do
  if string.match(field, '^worker:') then
    return 1
  end
end
return 0
