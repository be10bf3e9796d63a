-- KEYS: model, partition, its tracks, decisions, dead letters, training queue, the offsets of
-- malformed letters, then the log's. Gives 0 if fenced off, a refusal, or 1 + the letters trimmed.
local partition, after, through, size, head, clock = take(6)
local decision_bytes, most_lag, dead_letter_bytes, soundness = take(4)
local decisions, letters, idle_tracks, tracks, training = list(), list(), list(), list(), {}
for index = 1, tonumber((take(1))) do training[index] = list() end

local record = redis.call('HMGET', model, 'incarnation', 'cursor:' .. partition, 'sound_letter_bytes')
if record[1] ~= incarnation then return -1 end
if partition ~= '' and (record[2] or '0-0') ~= after then return 0 end
local write_log = KEYS[8] and plan_log(8)
if KEYS[8] and not write_log then return 0 end

-- Each of these fails on a key of the wrong type, while nothing is yet written.
redis.call('HLEN', KEYS[3])
for index = 4, 6 do redis.call('XLEN', KEYS[index]) end
if soundness ~= '' then redis.call('ZCARD', KEYS[7]) end

local slowest, behind = slowest_reader(KEYS[4], tonumber(most_lag))
if behind and decisions[2] >= decisions[1] then return {'reader', slowest.name} end
if soundness:find('1') and tonumber(record[3] or 0) >= tonumber(dead_letter_bytes) then
  return {'letters', ''}
end

if partition ~= '' then
  redis.call('XTRIM', KEYS[2], 'MINID', head)
  redis.call('HSET', model, 'cursor:' .. partition, through, 'clock:' .. partition, clock)
  local bytes, counted = queued(partition)
  if counted then
    local time, sequence = id_parts(through)
    local counted_time, counted_sequence = id_parts(counted)
    if time < counted_time or time == counted_time and sequence < counted_sequence then
      set_queued(partition, math.max(0, bytes - size), counted)
    else
      redis.call('HDEL', model, 'queued:' .. partition)
    end
  end
end
if write_log then write_log() end

for index = decisions[1], decisions[2] do
  append(KEYS[4], 'decisions', ARGV[index], decision_bytes, slowest and slowest.offset + 1)
end

local trimmed, offset = {}, nil
for index = letters[1], letters[2] do
  offset = append(KEYS[5], 'dead', ARGV[index], 0, 0)
  local place = index - letters[1] + 1
  if soundness:sub(place, place) == '1' then
    redis.call('HINCRBY', model, 'sound_letter_bytes', #ARGV[index])
  else
    redis.call('ZADD', KEYS[7], digits(offset), digits(offset))
  end
end
if offset then
  trimmed = redis.call('ZRANGEBYSCORE', KEYS[7], '-inf', '(' .. digits(offset - dead_letter_bytes))
  for _, old in ipairs(trimmed) do redis.call('XDEL', KEYS[5], incarnation .. '-' .. old) end
end
if #trimmed > 0 then
  redis.call('ZREMRANGEBYRANK', KEYS[7], 0, #trimmed - 1)
  redis.call('HINCRBY', model, 'trimmed', #trimmed)
  redis.call('HSET', model, 'trimmed_through', trimmed[#trimmed])
end

-- Lua can unpack only a few thousand values at once.
local function on_tracks(command, bounds)
  for index = bounds[1], bounds[2], 1000 do
    redis.call(command, KEYS[3], unpack(ARGV, index, math.min(index + 999, bounds[2])))
  end
end
on_tracks('HDEL', idle_tracks)
on_tracks('HSET', tracks)
for _, fields in ipairs(training) do
  redis.call('XADD', KEYS[6], '*', unpack(ARGV, unpack(fields)))
end
return 1 + #trimmed
