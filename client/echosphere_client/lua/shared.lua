-- What producers, readers and workers all need to know. KEYS[1] is the model's record.
local function id_parts(id)
  local first, second = string.match(id, '^(%d+)-(%d+)$')
  return tonumber(first), tonumber(second)
end

local function microseconds()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

-- Takes `count` stamps, and gives the first. They follow the clock, but never repeat or fall.
local function stamps(count)
  local first = math.max(microseconds(), (redis.call('HGET', KEYS[1], 'stamp') or 0) + 1)
  redis.call('HSET', KEYS[1], 'stamp', string.format('%d', first + count - 1))
  return first
end

local function renew(name, seconds)
  redis.call('HSET', KEYS[1], 'reader:' .. name, (microseconds() / 1e6 + seconds) .. ' ' .. seconds)
end

local function remove_reader(decisions, name)
  if redis.call('EXISTS', decisions) == 1 then redis.call('XGROUP', 'DESTROY', decisions, name) end
  redis.call('HDEL', KEYS[1], 'reader:' .. name, 'joined:' .. name, 'offered:' .. name)
end

local function expired(decisions, name, deadline, seconds)
  if not deadline or tonumber(deadline) >= microseconds() / 1e6 then return false end
  for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', decisions, name)) do
    if consumer[6] < 1000 * seconds then return false end
  end
  return true
end

-- Every consumer group is a named reader. It has acknowledged everything through its `offset`, and
-- `joined` is where the stream ended when it was first seen. One that has expired is removed.
local function readers(decisions)
  local found = {}
  if redis.call('EXISTS', decisions) == 0 then return found end
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', decisions)) do
    local name, pending = group[2], group[6] > 0
    local lease, seen, offered, written = unpack(redis.call('HMGET', KEYS[1],
      'reader:' .. name, 'joined:' .. name, 'offered:' .. name, 'end:decisions'))
    local deadline, seconds = string.match(lease or '', '^(%S+) (%S+)$')
    if expired(decisions, name, deadline, seconds) then
      remove_reader(decisions, name)
    else
      local _, offset = id_parts(pending and redis.call('XPENDING', decisions, name)[2] or group[8])
      offset = pending and offset - 1 or offset
      local joined, last = id_parts(seen or '')
      -- A group that has gone back was made again, or was set back to read once more.
      if not joined or offset < last then joined = tonumber(written or 0) end
      if offset ~= last then
        redis.call('HSET', KEYS[1], 'joined:' .. name, string.format('%d-%d', joined, offset))
      end
      found[#found + 1] = {name = name, offset = offset, joined = joined, delivered = group[8],
        read = group[10], seconds = seconds or false, offered = tonumber(offered or 0)}
    end
  end
  return found
end

-- Where the first batch that is kept and ends after `offset` begins, or else the stream's end.
local function resumes_at(decisions, offset)
  local record = redis.call('HMGET', KEYS[1], 'incarnation', 'end:decisions')
  local after = string.format('(%s-%d', record[1], offset)
  local first = redis.call('XRANGE', decisions, after, '+', 'COUNT', 1)[1]
  return first and select(2, id_parts(first[1])) - #first[2][2] or tonumber(record[2] or 0)
end

-- The least offset of any reader, and the name of one that is `limit` bytes behind. What was
-- written before a reader joined does not count against it, or making one could stop producers.
local function slowest_reader(decisions, limit)
  local least, behind
  for _, reader in ipairs(readers(decisions)) do
    least = math.min(least or reader.offset, reader.offset)
    local bound = (redis.call('HGET', KEYS[1], 'end:decisions') or 0) - limit
    -- Its offset is right to within one batch, which is fetched only if that could matter.
    if reader.joined <= bound and reader.offset <= bound + 2 ^ 21
      and resumes_at(decisions, reader.offset) <= bound then behind = reader.name end
  end
  return least, behind
end

-- `queued:N` holds the bytes that wait in queue N, counted up to and including one entry.
local function queued(queue)
  local count = redis.call('HGET', KEYS[1], 'queued:' .. queue)
  if not count then return 0, nil end
  local bytes, through = string.match(count, '^(%S+) (%S+)$')
  return tonumber(bytes), through
end

local function set_queued(queue, bytes, through)
  redis.call('HSET', KEYS[1], 'queued:' .. queue, string.format('%d %s', bytes, through))
end
