-- Accept or refuse each of some submissions, whole. A full Redis refuses the script at its start.
-- KEYS: the model, its decisions, the training queue, each partition, each submission's key.
-- ARGV: incarnation, partitions, seconds to keep a key, then for each submission: whether it is
-- exempt from the limits, its cells (0 if any would do), sequence ('' without a key), digest and
-- number of entries, and for each of those: partition, number of strings, its fields and values.
local incarnation, format, version, max_entries, max_bytes, max_lag, max_letters, letters, lengths =
  unpack(redis.call('HMGET', KEYS[1], 'incarnation', 'format', 'version', 'max_backlog',
    'max_backlog_bytes', 'decision_bytes', 'dead_letter_bytes', 'sound_letter_bytes', 'lengths'))
if incarnation ~= ARGV[1] then return {} end
local partitions = tonumber(ARGV[2])

-- XLEN also fails on a key of the wrong type, before any entry is written.
local entries, bytes, sizes = 0, 0, {}
for queue = -1, partitions - 1 do
  local key, size = KEYS[4 + queue], 0
  local length = redis.call('XLEN', key)
  if length > 0 then
    -- Entries that came by a plain XADD are counted here, each once.
    local through
    size, through = queued(queue)
    while size < tonumber(max_bytes) do
      local uncounted = redis.call('XRANGE', key, through and '(' .. through or '-', '+', 'COUNT', 8)
      if #uncounted == 0 then break end
      for _, entry in ipairs(uncounted) do
        for index = 2, #entry[2], 2 do size = size + #entry[2][index] end
        through = entry[1]
      end
      set_queued(queue, size, through)
    end
  end
  sizes[queue], entries, bytes = size, entries + length, bytes + size
end
local _, behind = slowest_reader(KEYS[2], tonumber(max_lag) or math.huge)
local letters_full = tonumber(letters or 0) >= (tonumber(max_letters) or math.huge)

local function obstacle(cells)
  -- Workers of earlier formats would set stamped entries aside as malformed.
  if tonumber(format) < 3 then return {'format', format} end
  if behind then return {'reader', behind} end
  local unfit = cells ~= '0' and lengths and lengths ~= 'any'
    and not (' ' .. lengths .. ' '):find(' ' .. cells .. ' ', 1, true)
  if letters_full and unfit then return {'letters', cells} end
  local full = entries >= tonumber(max_entries) and max_entries .. ' entries'
    or bytes >= tonumber(max_bytes) and max_bytes .. ' bytes'
  return full and {'backlog', full}
end

local at, outcomes, newest, submissions = 4, {}, {}, #KEYS - 3 - partitions
local first_stamp = stamps(submissions)
for number = 1, submissions do
  local key, accepted = KEYS[3 + partitions + number], string.format('%d', first_stamp + number - 1)
  local exempt, cells, sequence, digest, count = unpack(ARGV, at, at + 4)
  at = at + 5
  local outcome
  local seen = sequence ~= '' and redis.call('GET', key)
  if seen then
    local made, last, first_digest, places = string.match(seen, '^(%d+) (%d+) (%d+) (.*)$')
    if made == incarnation and tonumber(sequence) <= tonumber(last) then
      outcome = first_digest == digest and {'accepted', places} or {'reused', ''}
    end
  end
  outcome = outcome or exempt == '0' and obstacle(cells)
  local places = {}
  for _ = 1, tonumber(count) do
    local queue, last = tonumber(ARGV[at]), at + 1 + ARGV[at + 1]
    if not outcome then
      -- So that no worker decides with a model older than an update that the sender has seen.
      local id = redis.call('XADD', KEYS[4 + queue], '*', 'min_version', version, 'accepted', accepted,
        unpack(ARGV, at + 2, last))
      local size = #version + #accepted
      for index = at + 3, last, 2 do size = size + #ARGV[index] end
      -- Past the limit, entries before this one may be uncounted, and this one must wait its turn.
      if newest[queue] or sizes[queue] < tonumber(max_bytes) then newest[queue] = id end
      sizes[queue], entries, bytes = sizes[queue] + size, entries + 1, bytes + size
      places[#places + 1] = queue .. '-' .. id
    end
    at = last + 1
  end
  if not outcome then
    outcome = {'accepted', table.concat(places, ' ')}
    if sequence ~= '' then
      local receipt = table.concat({incarnation, sequence, digest, outcome[2]}, ' ')
      redis.call('SET', key, receipt, 'EX', ARGV[3])
    end
  end
  outcomes[number] = outcome
end
for queue, id in pairs(newest) do set_queued(queue, sizes[queue], id) end
return outcomes
