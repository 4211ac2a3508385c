#!lua flags=no-writes
-- One consistent view of a namespace's progress, as JSON.
local state, events, packed, visible, fresh, lease, workers, tombstones = unpack(KEYS)

local function as_table(flat)
  local fields = {}
  for at = 1, #flat, 2 do
    fields[flat[at]] = flat[at + 1]
  end
  return fields
end

local function watermark(key)
  local entry = redis.call('XREVRANGE', key, '+', '-', 'COUNT', 1)[1]
  return entry and entry[1]
end

local view = as_table(redis.call('HGETALL', state))
local clock = redis.call('TIME')
view.now = string.format('%d', clock[1] * 1000 + math.floor(clock[2] / 1000))
view.visible, view.fresh = watermark(visible), watermark(fresh)
view.holder = redis.call('GET', lease) or nil
view.presence = as_table(redis.call('HGETALL', workers))
view.tombstones = redis.call('HLEN', tombstones)
if redis.call('EXISTS', events) == 1 then
  local stream = as_table(redis.call('XINFO', 'STREAM', events))
  view.entries_added, view.entries_waiting = stream['entries-added'], stream['length']
  if stream['length'] > 0 then
    view.packed = redis.call('GET', packed) or nil
    view.oldest, view.newest = stream['first-entry'][1], stream['last-entry'][1]
  end
end
return cjson.encode(view)
