-- KEYS: model, journal. ARGV: incarnation, the journal's name, bytes to keep, then the records.
if gone() then return -1 end
redis.call('XLEN', KEYS[2])
for index = 4, #ARGV do append(KEYS[2], ARGV[2], ARGV[index], ARGV[3]) end
return 1
