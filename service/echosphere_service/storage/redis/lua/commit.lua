-- KEYS: model, partition, its tracks, decisions, dead letters, training queue, then the log's.
local partition, after, through, head, decision_bytes, dead_letter_bytes = take(6)
local decisions, letters, idle_tracks, tracks, training = list(), list(), list(), list(), {}
for index = 1, tonumber((take(1))) do training[index] = list() end

local record = redis.call('HMGET', model, 'incarnation', 'cursor:' .. partition)
if record[1] ~= incarnation then return -1 end
if partition ~= '' and (record[2] or '0-0') ~= after then return 0 end
local write_log = KEYS[7] and plan_log(7)
if KEYS[7] and not write_log then return 0 end

-- Each of these fails on a key of the wrong type, while nothing is yet written.
redis.call('HLEN', KEYS[3])
for index = 4, 6 do redis.call('XLEN', KEYS[index]) end
if partition ~= '' then
  redis.call('XTRIM', KEYS[2], 'MINID', head)
  redis.call('HSET', model, 'cursor:' .. partition, through)
end
if write_log then write_log() end

for i = decisions[1], decisions[2] do append(KEYS[4], 'decisions', ARGV[i], decision_bytes) end
for i = letters[1], letters[2] do append(KEYS[5], 'dead', ARGV[i], dead_letter_bytes) end
-- Lua can unpack only a few thousand values at once.
local function on_tracks(command, bounds)
  for index = bounds[1], bounds[2], 1000 do
    redis.call(command, KEYS[3], unpack(ARGV, index, math.min(index + 999, bounds[2])))
  end
end
on_tracks('HDEL', idle_tracks)
on_tracks('HSET', tracks)
for _, fields in ipairs(training) do redis.call('XADD', KEYS[6], '*', unpack(ARGV, unpack(fields))) end
return 1
