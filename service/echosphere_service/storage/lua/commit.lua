-- KEYS: model, partition, its tracks, decisions, dead letters, lessons, log, notes, writer, receipt.
-- ARGV: the values named below, then lists, each led by its length: updates, notes, decisions,
-- dead letters, idle tracks, tracks, and each lesson.
local partition, after, through, head, version, writer, origin, receipt, receipt_seconds,
  decision_bytes, dead_letter_bytes, note_bytes = unpack(ARGV, 2, 13)
local at = 14
local function list()
  local first, last = at + 1, at + ARGV[at]
  at = last + 1
  return first, last
end
local first_update, last_update = list()
local first_note, last_note = list()
local learns = last_update >= first_update or last_note >= first_note

local record = redis.call('HMGET', model, 'incarnation', 'cursor:' .. partition, 'version')
if record[1] ~= incarnation then return -1 end
if partition ~= '' and (record[2] or '0-0') ~= after then return 0 end
if learns and (record[3] ~= version or (redis.call('GET', KEYS[9]) or writer) ~= writer) then
  return 0
end

-- Each of these fails on a key of the wrong type, while nothing is yet written.
redis.call('HLEN', KEYS[3])
for index = 4, learns and 8 or 6 do redis.call('XLEN', KEYS[index]) end
if partition ~= '' then
  redis.call('XTRIM', KEYS[2], 'MINID', head)
  redis.call('HSET', model, 'cursor:' .. partition, through)
end

if learns then
  for index = first_update, last_update do
    version = digits(version + 1)
    redis.call('XADD', KEYS[7], incarnation .. '-' .. version, 'data', ARGV[index])
    redis.call('HSET', model, 'version', version, 'origin', origin)
  end
  for index = first_note, last_note do append(KEYS[8], 'notes', ARGV[index], note_bytes) end
  redis.call('DEL', KEYS[9])
  if receipt ~= '' then redis.call('SET', KEYS[10], receipt, 'EX', receipt_seconds) end
end

local first, last = list()
for index = first, last do append(KEYS[4], 'decisions', ARGV[index], decision_bytes) end
first, last = list()
for index = first, last do append(KEYS[5], 'dead', ARGV[index], dead_letter_bytes) end
-- Lua can unpack only a few thousand values at once.
first, last = list()
for index = first, last, 1000 do
  redis.call('HDEL', KEYS[3], unpack(ARGV, index, math.min(index + 999, last)))
end
first, last = list()
for index = first, last, 1000 do
  redis.call('HSET', KEYS[3], unpack(ARGV, index, math.min(index + 999, last)))
end
while at <= #ARGV do
  redis.call('XADD', KEYS[6], '*', unpack(ARGV, list()))
end
return 1
