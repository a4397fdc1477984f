-- One agent's spending, in one sorted set, so that eviction takes all of it or nothing.
--
-- The member "widest" marks a started budget. Its score is minus the widest window asked about, in milliseconds.
-- Each other member is "TIME BEFORE BEFORE AMOUNT AMOUNT", scored by its time in microseconds. Lua's numbers are
-- floats, so an amount is a high part and a low part of 32 bits.
--
-- Returns nil if there is no budget, or else whether it changed, and what the window held before.
local key, action, creates, window = KEYS[1], ARGV[1], ARGV[2] == '1', tonumber(ARGV[3])
local high, low, cap_high, cap_low = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local BASE = 2 ^ 32

local function digits(number)
  return string.format('%.0f', number)
end

local function decode(member)
  if not member then return nil end
  local at, before_high, before_low, own_high, own_low = string.match(member, '^(%d+) (%d+) (%d+) (%d+) (%d+)$')
  return {
    member = member, at = at + 0,
    before_high = before_high + 0, before_low = before_low + 0, high = own_high + 0, low = own_low + 0,
  }
end

local function add(at, before_high, before_low, own_high, own_low)
  local carry = math.floor(before_low / BASE)
  local member = string.format(
    '%.0f %.0f %.0f %.0f %.0f', at, before_high + carry, before_low - carry * BASE, own_high, own_low)
  redis.call('ZADD', key, digits(at), member)
end

local function newest_before(bound)
  return decode(redis.call('ZREVRANGEBYSCORE', key, bound, '(0', 'LIMIT', 0, 1)[1])
end

local marked = redis.call('ZSCORE', key, 'widest')
if not marked and not creates then return nil end
local widest = marked and -marked or 0
if window > widest then
  widest = window
  redis.call('ZADD', key, digits(-widest), 'widest')
end

local last = newest_before('+inf')
if action == 'release' then
  local row, later = last, {}
  while row and (row.high ~= high or row.low ~= low) do
    table.insert(later, row)
    row = newest_before('(' .. digits(row.at))
  end
  if not row then return { 0, 0, 0 } end
  redis.call('ZREMRANGEBYSCORE', key, digits(row.at), '+inf')
  for _, kept in ipairs(later) do
    add(kept.at, kept.before_high - high, kept.before_low - low, kept.high, kept.low)
  end
  return { 1, 0, 0 }
end

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local start = '(' .. digits(math.max(now - window * 1000, 0))
local first = decode(redis.call('ZRANGEBYSCORE', key, start, '+inf', 'LIMIT', 0, 1)[1])
local total_high, total_low = last and last.before_high + last.high or 0, last and last.before_low + last.low or 0
local spent_high, spent_low = first and total_high - first.before_high or 0, first and total_low - first.before_low or 0

-- The sum may be rounded, but its sign is exact.
local excess = (spent_high + high - cap_high) * BASE + (spent_low + low - cap_low)
if action ~= 'reserve' or excess > 0 then return { 0, spent_high, spent_low } end

-- A row is dated after the one before, so a clock that is set back frees nothing.
add(math.max(now, last and last.at + 1 or 0), total_high, total_low, high, low)
redis.call('ZREMRANGEBYSCORE', key, '(0', digits(now - widest * 1000))
return { 1, spent_high, spent_low }
