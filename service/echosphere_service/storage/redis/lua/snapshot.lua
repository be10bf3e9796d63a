-- KEYS: model, log. ARGV: incarnation, the version of the newest snapshot as the caller knows it,
-- the new list of snapshots, and the versions of its first and last.
if gone() then return -1 end
if (redis.call('HGET', model, 'snapshot_version') or '0') ~= ARGV[2] then return 0 end
redis.call('XTRIM', KEYS[2], 'MINID', incarnation .. '-' .. digits(ARGV[4] + 1))
redis.call('HSET', model, 'snapshots', ARGV[3], 'snapshot_version', ARGV[5])
return 1
