-- KEYS: model, tracks. ARGV: incarnation, partition.
if gone() then return -1 end
local cursor, clock = unpack(redis.call('HMGET', model, 'consumed:' .. ARGV[2], 'clock:' .. ARGV[2]))
return {cursor or '0-0', redis.call('HGETALL', KEYS[2]), clock or ''}
