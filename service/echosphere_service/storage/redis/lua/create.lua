-- KEYS: model, then each partition.
-- ARGV: unused, then the record's fields and values.
if redis.call('EXISTS', model) == 1 then return 0 end
for index = 2, #KEYS do redis.call('XLEN', KEYS[index]) end

incarnation = digits(microseconds())
redis.call('HSET', model, 'incarnation', incarnation, 'version', 0, unpack(ARGV, 2))
for index = 2, #KEYS do
  -- A plain XADD succeeds though there is no model. Workers set such entries aside.
  local stray = redis.call('XREVRANGE', KEYS[index], '+', '-', 'COUNT', 1)[1]
  if stray then
    redis.call('HSET', model, 'stray:' .. (index - 2), stray[1])
  elseif redis.call('EXISTS', KEYS[index]) == 0 then
    -- An empty stream, so that a producer's NOMKSTREAM tells whether the model exists.
    redis.call('XADD', KEYS[index], 'MAXLEN', 0, '0-1', 'made', '')
  end
end
return 1
