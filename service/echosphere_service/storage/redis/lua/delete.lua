-- KEYS: model, the mark of its deletion, and every other key that a model can have.
-- ARGV: unused, seconds to keep the mark.
incarnation = redis.call('HGET', model, 'incarnation')
if not incarnation then return 0 end
redis.call('UNLINK', unpack(KEYS))
redis.call('SET', KEYS[2], incarnation, 'EX', ARGV[2])
return 1
