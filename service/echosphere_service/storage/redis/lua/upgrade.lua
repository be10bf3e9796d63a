-- Bring a model of an earlier format up to date. KEYS: model, snapshot, pieces, the log as it was
-- named, the log, then each role.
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
-- Workers of an earlier release may still be running. Their commits are refused, as no cursor is
-- theirs any longer. Their log goes on with another model's entry, so they stop serving this one.
for partition = -1, redis.call('HGET', model, 'partitions') - 1 do
  local cursor = redis.call('HGET', model, 'cursor:' .. partition) or '0-0'
  redis.call('HSET', model, 'consumed:' .. partition, cursor, 'cursor:' .. partition, 'upgraded')
end
if redis.call('EXISTS', KEYS[4]) == 1 then redis.call('RENAME', KEYS[4], KEYS[5]) end
redis.call('XADD', KEYS[4], digits(incarnation + 1) .. '-0', 'data', '')
redis.call('DEL', unpack(KEYS, 6))
redis.call('HSET', model, 'format', ARGV[2])
return 1
