-- The log's part of a commit. It takes the keys from `first` on, and the arguments that are left.
-- Gives the function that writes it, or nil if the fence refuses it.
local function plan_log(first)
  local log, notes, history, reservation, receipt_key = unpack(KEYS, first)
  local version, writer, origin, receipt, receipt_seconds, note_bytes, history_bytes = take(7)
  local updates, noted, entries = list(), list(), list()
  if redis.call('HGET', model, 'version') ~= version then return nil end
  if (redis.call('GET', reservation) or writer) ~= writer then return nil end
  redis.call('XLEN', log)
  redis.call('XLEN', notes)
  redis.call('XLEN', history)

  return function()
    for index = updates[1], updates[2] do
      version = digits(version + 1)
      redis.call('XADD', log, incarnation .. '-' .. version, 'data', ARGV[index])
      redis.call('HSET', model, 'version', version, 'origin', origin)
    end
    for index = noted[1], noted[2] do append(notes, 'notes', ARGV[index], note_bytes) end
    for index = entries[1], entries[2] do append(history, 'history', ARGV[index], history_bytes) end
    redis.call('DEL', reservation)
    if receipt ~= '' then redis.call('SET', receipt_key, receipt, 'EX', receipt_seconds) end
  end
end
