-- KEYS: model, dead letters, the offsets of malformed ones. ARGV: incarnation, a letter's offset.
if gone() then return -1 end
local id = incarnation .. '-' .. ARGV[2]
local letter = redis.call('XRANGE', KEYS[2], id, id)[1]
local sound, through = unpack(redis.call('HMGET', model, 'sound_letter_bytes', 'trimmed_through'))
if letter and redis.call('ZREM', KEYS[3], ARGV[2]) == 0 then
  redis.call('HSET', model, 'sound_letter_bytes', digits(math.max(0, (sound or 0) - #letter[2][2])))
end
if through == ARGV[2] then redis.call('HDEL', model, 'trimmed') end
return redis.call('XDEL', KEYS[2], id)
