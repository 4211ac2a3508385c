#!lua flags=no-writes
-- A page of a ranking, without the items that miss one of some groups of other shelves. In one
-- step, since an item's members all change with its popularity.
-- ARGV after the first three: for each group, how many shelves it has, and then those.
-- Returns how many members it read, the last of them, and those that are left.
local ranking = KEYS[1]
local members = redis.call('ZRANGE', ranking, ARGV[1], ARGV[2], 'BYLEX', 'LIMIT', 0, ARGV[3])
local read, last = #members, members[#members] or ''

local at = 4
while at <= #ARGV and #members > 0 do
  local is_there, left = {}, {}
  for shelf = at + 1, at + ARGV[at] do
    local twins = {}
    for n, member in ipairs(members) do
      twins[n] = ARGV[shelf] .. string.sub(member, (string.find(member, '\255', 1, true)))
    end
    for n, score in ipairs(redis.call('ZMSCORE', ranking, unpack(twins))) do
      is_there[n] = is_there[n] or score
    end
  end
  for n, member in ipairs(members) do
    if is_there[n] then
      left[#left + 1] = member
    end
  end
  members, at = left, at + ARGV[at] + 1
end
return { read, last, members }
