-- KEYS: model, role. ARGV: incarnation, worker, milliseconds, then the backlog's limits, which
-- producers that bypass HTTP read from the record.
if gone() then return -1 end
local now = math.floor(microseconds() / 1000)
redis.call('ZADD', KEYS[2], digits(now + ARGV[3]), ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', digits(now))
redis.call('HSET', model, unpack(ARGV, 4))
return redis.call('ZRANGE', KEYS[2], 0, -1)
