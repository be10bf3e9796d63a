-- Bring a model of an earlier format up to date. KEYS: model. ARGV: incarnation, the new format.
if gone() then return -1 end
if tonumber(redis.call('HGET', model, 'format')) >= tonumber(ARGV[2]) then return 0 end
-- The streams of format 1 are valid as they are. The number keeps out workers that would trim them.
redis.call('HSET', model, 'format', ARGV[2])
return 1
