-- KEYS: model, then queues. Gives the ids of the first and last entry of each, and the
-- stamp of now.
if gone() then return -1 end
local ends = {}
for index = 2, #KEYS do
  local first = redis.call('XRANGE', KEYS[index], '-', '+', 'COUNT', 1)[1]
  local last = first and redis.call('XREVRANGE', KEYS[index], '+', '-', 'COUNT', 1)[1]
  ends[index - 1] = first and {first[1], last[1]} or {}
end
return {ends, math.max(microseconds(), redis.call('HGET', model, 'stamp') or 0)}
