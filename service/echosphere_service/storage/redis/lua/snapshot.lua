-- KEYS: model, snapshot, log. ARGV: incarnation, version, data.
if gone() then return -1 end
local previous = tonumber(redis.call('HGET', model, 'snapshot_version') or 0)
if previous >= tonumber(ARGV[2]) then return 0 end
redis.call('XTRIM', KEYS[3], 'MINID', incarnation .. '-' .. digits(previous + 1))
redis.call('SET', KEYS[2], ARGV[3])
redis.call('HSET', model, 'snapshot_version', ARGV[2])
return 1
