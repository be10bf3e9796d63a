-- Stands before every script. KEYS[1] is the model's record, and ARGV[1] the incarnation that the
-- caller means. Redis does not roll a script back, so each one checks first and then writes.
local model, incarnation = KEYS[1], ARGV[1]

local function gone()
  return redis.call('HGET', model, 'incarnation') ~= incarnation
end

local function digits(number)
  return string.format('%d', number)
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

local function drop_letter(letters, malformed, offset)
  local id = incarnation .. '-' .. offset
  local letter = redis.call('XRANGE', letters, id, id)[1]
  if letter and redis.call('ZREM', malformed, offset) == 0 then
    local sound = (redis.call('HGET', model, 'sound_letter_bytes') or 0) - #letter[2][2]
    redis.call('HSET', model, 'sound_letter_bytes', digits(math.max(0, sound)))
  end
  return redis.call('XDEL', letters, id)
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
