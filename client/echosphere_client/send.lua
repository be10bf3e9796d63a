#!lua
-- Accept a submission of entries, or none of them. A full Redis refuses this script before it starts.
-- KEYS: the model, the idempotency key, the training queue, then each partition.
-- ARGV: incarnation, sequence ('' without a key), digest, seconds to keep the key,
--       then for each entry: partition, number of strings, its fields and values.
local model = redis.call('HMGET', KEYS[1],
  'incarnation', 'max_backlog', 'max_backlog_bytes', 'version')
if model[1] ~= ARGV[1] then return {'gone'} end

local sequence = tonumber(ARGV[2])
local seen = sequence and redis.call('GET', KEYS[2])
if seen then
  local incarnation, number, digest, places = string.match(seen, '^(%d+) (%d+) (%d+) (.*)$')
  if incarnation == model[1] and sequence <= tonumber(number) then
    if digest ~= ARGV[3] then return {'reused'} end
    return {'accepted', places}
  end
end

-- XLEN also fails on a key of the wrong type, before anything is written.
local entries, bytes = 0, 0
for index = 3, #KEYS do
  local length = redis.call('XLEN', KEYS[index])
  if length > 0 then
    entries = entries + length
    bytes = bytes + redis.call('MEMORY', 'USAGE', KEYS[index])
  end
end
if entries >= tonumber(model[2]) then return {model[2] .. ' entries'} end
if bytes >= tonumber(model[3]) then return {model[3] .. ' bytes'} end

local places, at = {}, 5
while at <= #ARGV do
  local last = at + 1 + ARGV[at + 1]
  -- So that no worker decides with a model older than an update that the sender has seen.
  local id = redis.call('XADD', KEYS[4 + ARGV[at]], '*',
    'min_version', model[4], unpack(ARGV, at + 2, last))
  places[#places + 1] = ARGV[at] .. '-' .. id
  at = last + 1
end
places = table.concat(places, ' ')
if sequence then
  redis.call('SET', KEYS[2], table.concat({model[1], ARGV[2], ARGV[3], places}, ' '), 'EX', ARGV[4])
end
return {'accepted', places}
