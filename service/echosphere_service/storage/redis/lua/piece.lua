-- KEYS: model, pieces. ARGV: incarnation, the piece's name, its data.
if gone() then return -1 end
return redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
