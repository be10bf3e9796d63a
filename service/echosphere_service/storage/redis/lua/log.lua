-- The log's part of a commit. It takes the keys from `first` on, and the arguments that are left.
-- Gives the function that writes it, or nil if the fence refuses it.
local function plan_log(first)
  local log, reservation, receipt_key = unpack(KEYS, first)
  local version, writer, origin, receipt, receipt_seconds = take(5)
  local updates = list()
  if redis.call('HGET', model, 'version') ~= version then return nil end
  if (redis.call('GET', reservation) or writer) ~= writer then return nil end
  redis.call('XLEN', log)

  return function()
    for index = updates[1], updates[2] do
      version = digits(version + 1)
      redis.call('XADD', log, incarnation .. '-' .. version, 'data', ARGV[index])
      redis.call('HSET', model, 'version', version, 'origin', origin)
    end
    redis.call('DEL', reservation)
    if receipt ~= '' then redis.call('SET', receipt_key, receipt, 'EX', receipt_seconds) end
  end
end
