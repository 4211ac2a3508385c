#!lua flags=allow-oom
-- Announces a worker in each of its namespaces, and takes or renews their leases.
-- The expiry is in the worker's note: Redis may evict a key that has a time to live.
-- KEYS: for each namespace its state, and the lease of 0.1, whose worker is left to finish.
-- ARGV[3]: JSON of how many other namespaces each worker holds, such as those in other slots.
-- ARGV after that: for each namespace 1 if this worker is failing there, its error, and unless it
-- is cold, the last line of the journal that it has read, a space, and 1 if it is warm by now.
-- Returns the time, then for each namespace: 1 if held, the token, and the milliseconds until
-- another holder's lease can end, the holder, the journal's head, and what the others have read.
local name, lease_ms = ARGV[1], tonumber(ARGV[2])

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function is_warm(follows)
  return string.sub(follows, -2) == ' 1'
end

local function read(state)
  local found, flat = { alive = {}, follows = {} }, redis.call('HGETALL', state)
  for at = 1, #flat, 2 do
    local field, value = flat[at], flat[at + 1]
    local worker = string.match(field, '^worker:(.*)')
    if worker then
      local expiry, failing = string.match(value, '^(%d+) (%d)')
      local left = expiry - now
      -- More than a whole lease left means that the clock stepped back.
      if worker == name or (left >= 0 and left <= lease_ms) then
        found.alive[worker] = { left = left, is_failing = failing == '1' }
      else
        redis.call('HDEL', state, field, 'follows:' .. worker)
      end
    elseif string.match(field, '^follows:') then
      found.follows[string.sub(field, 9)] = value
    elseif field == 'holder' or field == 'token' or field == 'journal' then
      found[field] = value
    end
  end
  return found
end

local namespaces, load = {}, cjson.decode(ARGV[3])
load[name] = load[name] or 0
for at = 1, #KEYS, 2 do
  local found = read(KEYS[at])
  namespaces[at] = found
  if found.holder then
    load[found.holder] = (load[found.holder] or 0) + 1
  end
end

local reply = { now }
for at = 1, #KEYS, 2 do
  local found, report = namespaces[at], 4 + 3 * (at - 1) / 2
  local failing, last_error, follows = unpack(ARGV, report, report + 2)
  local holder, left, readers, is_outranked = found.holder, lease_ms, {}, false
  for worker, alive in pairs(found.alive) do
    local read = found.follows[worker] or ''
    if worker ~= name and worker ~= holder and read ~= '' then
      readers[#readers + 1] = read
      -- A warm standby can go on at once, where this one would have to load.
      is_outranked = is_outranked or (is_warm(read) and not is_warm(follows) and not alive.is_failing)
    end
  end
  if holder ~= name then
    local other, takes = found.alive[holder], nil
    if other then
      local is_overloaded = last_error == '' and load[holder] >= load[name] + 2
      takes, left = is_overloaded or (other.is_failing and failing == '0'), other.left
    else
      takes = redis.call('EXISTS', KEYS[at + 1]) == 0
    end
    if takes and not is_outranked then
      if holder then
        load[holder] = load[holder] - 1
      end
      holder, load[name] = name, load[name] + 1
    end
  end
  local note = string.format('%d %s ', now + lease_ms, failing) .. last_error
  redis.call('HSET', KEYS[at], 'worker:' .. name, note, 'follows:' .. name, follows, 'holder', holder or '')
  reply[#reply + 1] = { holder == name and 1 or 0, found.token or '', left, holder or '', found.journal or '', readers }
end
return reply
