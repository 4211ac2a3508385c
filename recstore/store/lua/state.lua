#!lua flags=no-writes
-- One consistent view of a namespace's progress, as JSON.
local state, events, packed, visible, fresh, lease, workers, tombstones = unpack(KEYS)
local is_brief = ARGV[1] == '1'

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
view.entries_waiting = redis.call('XLEN', events)
view.packed = view.entries_waiting > 0 and redis.call('GET', packed) or nil
-- XINFO copies the first and the last entry, which may be megabytes, so polling leaves it out.
if not is_brief and redis.call('EXISTS', events) == 1 then
  local stream = as_table(redis.call('XINFO', 'STREAM', events))
  view.entries_added = stream['entries-added']
  if view.entries_waiting > 0 then
    view.oldest, view.newest = stream['first-entry'][1], stream['last-entry'][1]
  end
end
return cjson.encode(view)
