-- KEYS: model, partition, its tracks, decisions, dead letters, training queue, the offsets of
-- malformed letters, each plain journal that has records, then the log's.
-- Gives 0 if fenced off, a refusal, or 1 + the letters trimmed.
local partition, after, through, size, head, clock, lengths = take(7)
local decision_bytes, most_lag, dead_letter_bytes, sound_letter_bytes, soundness = take(5)
local decisions, letters, idle_tracks, tracks = list(), list(), list(), list()
local training, journals = {}, {}
for index = 1, tonumber((take(1))) do training[index] = list() end
for index = 1, tonumber((take(1))) do
  local name, keep = take(2)
  journals[index] = {key = KEYS[7 + index], name = name, keep = keep, records = list()}
end

local record = redis.call('HMGET', model, 'incarnation', 'consumed:' .. partition)
if record[1] ~= incarnation then return -1 end
if partition ~= '' and (record[2] or '0-0') ~= after then return 0 end
local logged = KEYS[8 + #journals]
local write_log = logged and plan_log(8 + #journals)
if logged and not write_log then return 0 end

-- Each of these fails on a key of the wrong type, while nothing is yet written.
redis.call('HLEN', KEYS[3])
for index = 4, 6 do redis.call('XLEN', KEYS[index]) end
for _, journal in ipairs(journals) do redis.call('XLEN', journal.key) end
if soundness ~= '' then redis.call('ZCARD', KEYS[7]) end

local unread, behind
if decisions[2] >= decisions[1] then unread, behind = slowest_reader(KEYS[4], tonumber(most_lag)) end
if behind then return {'reader', behind} end

if partition ~= '' then
  redis.call('XTRIM', KEYS[2], 'MINID', head)
  redis.call('HSET', model, 'consumed:' .. partition, through, 'clock:' .. partition, clock)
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
-- A worker that only decides may be an update behind.
if lengths ~= '' then redis.call(logged and 'HSET' or 'HSETNX', model, 'lengths', lengths) end

for index = decisions[1], decisions[2] do
  append(KEYS[4], 'decisions', ARGV[index], decision_bytes, unread and unread + 1)
end
for _, journal in ipairs(journals) do
  local first, last = unpack(journal.records)
  local stamp = journal.name == 'recent' and stamps(last - first + 1)
  for index = first, last do
    local data = stamp and struct.pack('<d', stamp + index - first) .. ARGV[index] or ARGV[index]
    append(journal.key, journal.name, data, journal.keep)
  end
end

local trimmed, offset = 0, nil
local function trim(old)
  drop_letter(KEYS[5], KEYS[7], old)
  trimmed = trimmed + 1
  redis.call('HINCRBY', model, 'trimmed', 1)
  local last = math.max(old, redis.call('HGET', model, 'trimmed_through') or 0)
  redis.call('HSET', model, 'trimmed_through', digits(last))
end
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
  local before = '(' .. digits(offset - dead_letter_bytes)
  for _, old in ipairs(redis.call('ZRANGEBYSCORE', KEYS[7], '-inf', before)) do trim(old) end
  while (redis.call('HGET', model, 'sound_letter_bytes') or 0) - sound_letter_bytes > 0 do
    local oldest = redis.call('XRANGE', KEYS[5], '-', '+', 'COUNT', 1)[1]
    if not oldest then break end
    trim(digits(select(2, id_parts(oldest[1]))))
  end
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
return 1 + trimmed
