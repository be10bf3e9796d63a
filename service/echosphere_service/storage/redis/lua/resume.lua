-- KEYS: model, tracks. ARGV: incarnation, partition.
if gone() then return -1 end
return {redis.call('HGET', model, 'cursor:' .. ARGV[2]) or '0-0', redis.call('HGETALL', KEYS[2])}
