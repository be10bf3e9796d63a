-- List the named readers, after changing one.
-- KEYS: the model, its decisions.
-- ARGV: incarnation, action (list, offer, move, place or remove), reader, offset ('' for the oldest
-- that is kept), seconds until it expires ('' to leave that as it is), the most readers allowed.
local decisions, incarnation, action, name, offset, seconds, most = KEYS[2], unpack(ARGV)
if redis.call('HGET', KEYS[1], 'incarnation') ~= incarnation then return {'gone'} end
local all, own = readers(decisions), nil
for _, reader in ipairs(all) do if reader.name == name then own = reader end end
local written = tonumber(redis.call('HGET', KEYS[1], 'end:decisions') or 0)
local id = incarnation .. '-' .. (offset == '' and 0 or offset)

local function entries_between(after, through)
  local count = 0
  repeat
    local some = redis.call('XRANGE', decisions, '(' .. after, through, 'COUNT', 16)
    count, after = count + #some, #some > 0 and some[#some][1]
  until #some < 16
  return count
end

-- Moves a group's last delivered id. Redis needs the number of entries up to there for its `lag`.
local function deliver_through()
  local read
  if own and own.read and 2 * offset < written + own.offset then
    read = own.read + entries_between(own.delivered, id)
  else
    local info, stream = redis.call('XINFO', 'STREAM', decisions), {}
    for index = 1, #info, 2 do stream[info[index]] = info[index + 1] end
    read = stream['entries-added'] - (offset == '' and stream.length or entries_between(id, '+'))
  end
  redis.call('XGROUP', 'SETID', decisions, name, id, 'ENTRIESREAD', read)
end

if action ~= 'list' and action ~= 'place' and not own then return {'missing'} end
if action == 'remove' then
  remove_reader(decisions, name)
elseif action ~= 'list' then
  if not own then
    if #all >= tonumber(most) then return {'many'} end
    if offset ~= '' and resumes_at(decisions, offset) > tonumber(offset) then return {'trimmed'} end
    remove_reader(decisions, name)
    redis.call('XGROUP', 'CREATE', decisions, name, id, 'MKSTREAM')
    deliver_through()
  elseif offset ~= '' and action == 'offer' then
    if tonumber(offset) > own.offered then redis.call('HSET', KEYS[1], 'offered:' .. name, offset) end
  elseif offset ~= '' then
    for _, entry in ipairs(redis.call('XPENDING', decisions, name, '-', id, 1000000)) do
      redis.call('XACK', decisions, name, entry[1])
    end
    -- The group's own consumers may have been given more than this, and must not get it again.
    if tonumber(offset) > select(2, id_parts(own.delivered)) then deliver_through() end
  end
  if seconds == '' then seconds = own and own.seconds end
  if seconds then renew(name, seconds) end
end

local listed = {'done', written}
for _, reader in ipairs(readers(decisions)) do
  if action == 'list' or reader.name == name then
    local position = resumes_at(decisions, reader.offset)
    listed[#listed + 1] = {reader.name, position, reader.seconds, math.max(position, reader.offered)}
  end
end
return listed
