-- What producers, readers and workers all need to know. KEYS[1] is the model's record.
local function id_parts(id)
  local first, second = string.match(id, '^(%d+)-(%d+)$')
  return tonumber(first), tonumber(second)
end

local function seconds_now()
  return tonumber(redis.call('TIME')[1])
end

-- Every consumer group is a named reader. Gives each one's name and the offset through which it
-- has acknowledged everything. One that has expired is removed instead.
local function readers(decisions)
  local found = {}
  if redis.call('EXISTS', decisions) == 0 then return found end
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', decisions)) do
    local name, pending = group[2], group[6] > 0
    local lease = redis.call('HGET', KEYS[1], 'reader:' .. name)
    if lease and tonumber(string.match(lease, '^%S+')) < seconds_now() then
      redis.call('XGROUP', 'DESTROY', decisions, name)
      redis.call('HDEL', KEYS[1], 'reader:' .. name)
    else
      local _, offset = id_parts(pending and redis.call('XPENDING', decisions, name)[2] or group[8])
      found[#found + 1] = {name = name, offset = pending and offset - 1 or offset, lease = lease}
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

-- The slowest reader, if there is one, and whether it is `limit` bytes behind.
local function slowest_reader(decisions, limit)
  local slowest
  for _, reader in ipairs(readers(decisions)) do
    if not slowest or reader.offset < slowest.offset then slowest = reader end
  end
  if not slowest then return nil, false end
  local least = (redis.call('HGET', KEYS[1], 'end:decisions') or 0) - limit
  -- Its offset is right to within one batch, which is fetched only if that could matter.
  return slowest, slowest.offset <= least + 2 ^ 21 and resumes_at(decisions, slowest.offset) <= least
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
