-- Bring a model of an earlier format up to date. KEYS: model, snapshot, pieces.
-- ARGV: incarnation, the new format.
if gone() then return -1 end
if tonumber(redis.call('HGET', model, 'format')) >= tonumber(ARGV[2]) then return 0 end
-- The one snapshot of format 1 becomes a single piece.
local whole, version = redis.call('GET', KEYS[2]), redis.call('HGET', model, 'snapshot_version')
if whole then
  local file = 'snapshot-' .. version .. '-0'
  redis.call('HSET', KEYS[3], file .. '/0', whole)
  redis.call('HSET', model, 'snapshots', string.format('[[%s,"%s",%d,0]]', version, file, #whole))
  redis.call('DEL', KEYS[2])
end
-- The streams of format 1 are valid as they are. The number keeps out workers that would trim them.
redis.call('HSET', model, 'format', ARGV[2])
return 1
