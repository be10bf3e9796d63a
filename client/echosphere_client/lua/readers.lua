-- List the named readers, after moving, making or removing one.
-- KEYS: the model, its decisions.
-- ARGV: incarnation, action (list, move, place or remove), reader, offset ('' for the oldest that
-- is kept), seconds until it expires ('' to leave that as it is), the most readers there may be.
local decisions, incarnation, action, name, offset, seconds, most = KEYS[2], unpack(ARGV)
if redis.call('HGET', KEYS[1], 'incarnation') ~= incarnation then return {'gone'} end
local all, own = readers(decisions), nil
for _, reader in ipairs(all) do if reader.name == name then own = reader end end

if action ~= 'list' and action ~= 'place' and not own then return {'missing'} end
if action == 'remove' then
  redis.call('XGROUP', 'DESTROY', decisions, name)
  redis.call('HDEL', KEYS[1], 'reader:' .. name)
elseif action ~= 'list' then
  local id = incarnation .. '-' .. (offset == '' and 0 or offset)
  if not own then
    if #all >= tonumber(most) then return {'many'} end
    if offset ~= '' and resumes_at(decisions, offset) > tonumber(offset) then return {'trimmed'} end
    redis.call('XGROUP', 'CREATE', decisions, name, id, 'MKSTREAM')
    redis.call('HDEL', KEYS[1], 'reader:' .. name)
  elseif offset ~= '' and tonumber(offset) > own.offset then
    -- The group's own consumers may have been given more than this, and must not get it again.
    for _, entry in ipairs(redis.call('XPENDING', decisions, name, '-', id, 1000000)) do
      redis.call('XACK', decisions, name, entry[1])
    end
    if redis.call('XPENDING', decisions, name)[1] == 0 then
      redis.call('XGROUP', 'SETID', decisions, name, id)
    end
  end
  if seconds == '' and own and own.lease then seconds = string.match(own.lease, '%S+$') end
  if seconds ~= '' then
    redis.call('HSET', KEYS[1], 'reader:' .. name, (seconds_now() + seconds) .. ' ' .. seconds)
  end
end

local listed = {'done', redis.call('HGET', KEYS[1], 'end:decisions') or 0}
for _, reader in ipairs(readers(decisions)) do
  if action == 'list' or reader.name == name then
    local lease = reader.lease and string.match(reader.lease, '%S+$')
    listed[#listed + 1] = {reader.name, resumes_at(decisions, reader.offset), lease}
  end
end
return listed
