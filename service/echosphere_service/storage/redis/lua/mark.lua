-- ARGV: incarnation, partition, entry, worker. The field holds the entry, then its workers.
if gone() then return -1 end
local field, entry, worker = 'marks:' .. ARGV[2], ARGV[3] .. ' ', ARGV[4] .. ' '
local marks = redis.call('HGET', model, field) or ''
if marks:sub(1, #entry) ~= entry then marks = entry end
if not marks:find(' ' .. worker, 1, true) then marks = marks .. worker end
redis.call('HSET', model, field, marks)
return select(2, marks:gsub(' ', '')) - 2
