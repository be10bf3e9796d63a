-- Stands before every script. KEYS[1] is the model's record, and ARGV[1] the incarnation that the
-- caller means. Redis does not roll a script back, so each one checks first and then writes.
local model, incarnation = KEYS[1], ARGV[1]

local function gone()
  return redis.call('HGET', model, 'incarnation') ~= incarnation
end

local function digits(number)
  return string.format('%d', number)
end

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

-- A record's id counts the bytes written so far, so trimming by id is trimming by size.
-- Those that end at `needed` or later are kept, however old. Gives the new record's offset.
local function append(key, journal, data, keep, needed)
  local offset = redis.call('HINCRBY', model, 'end:' .. journal, #data)
  local oldest = math.max(0, math.min(offset - keep, needed or offset))
  redis.call('XADD', key, 'MINID', incarnation .. '-' .. digits(oldest),
    incarnation .. '-' .. digits(offset), 'data', data)
  return offset
end

-- For scripts with many arguments: the next few, and the bounds of a list that its length leads.
local at = 2
local function take(count)
  at = at + count
  return unpack(ARGV, at - count, at - 1)
end
local function list()
  local first = at + 1
  at = first + ARGV[at]
  return {first, at - 1}
end
