-- KEYS: model, dead letters, the offsets of malformed ones. ARGV: incarnation, a letter's offset.
if gone() then return -1 end
if redis.call('HGET', model, 'trimmed_through') == ARGV[2] then redis.call('HDEL', model, 'trimmed') end
return drop_letter(KEYS[2], KEYS[3], ARGV[2])
