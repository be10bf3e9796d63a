-- KEYS: every key that a model can have.
if redis.call('EXISTS', model) == 0 then return 0 end
redis.call('UNLINK', unpack(KEYS))
return 1
