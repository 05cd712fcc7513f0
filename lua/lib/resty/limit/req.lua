-- resty.limit.req: limits the rate of requests for each key, with a leaky bucket.
local Limiter = { _VERSION = "0.09" }
local meta = { __index = Limiter }

local FOREIGN = "shdict abused by other users"

-- A bucket is its level, in thousandths of a request, and the millisecond at which
-- it had that level. The fixed width lets the dictionary overwrite it in place.
local function write_bucket(dict, key, level, at)
    dict:set(key, string.format("%012x%012x", level, at))
end

-- Returns nothing for a missing bucket, and false for a value that is not one.
local function read_bucket(dict, key)
    local value = dict:get(key)
    if not value then
        return
    end
    if type(value) ~= "string" or #value ~= 24 or value:find("%X") then
        return false
    end
    return tonumber("0x" .. value:sub(1, 12)), tonumber("0x" .. value:sub(13))
end

function Limiter.new(dict_name, rate, burst)
    local dict = ngx.shared[dict_name]
    if not dict then
        return nil, "shared dict not found"
    end
    assert(rate > 0 and burst >= 0)
    return setmetatable({ dict = dict, rate = rate * 1000, burst = burst * 1000 }, meta)
end

-- Returns the delay in seconds and the excess of requests, or nil and "rejected".
function Limiter:incoming(key, commit)
    local now = math.floor(ngx.now() * 1000 + 0.5)
    local level, at = read_bucket(self.dict, key)
    if level == false then
        return nil, FOREIGN
    elseif level then
        local leaked = self.rate * math.abs(now - at) / 1000
        level = math.max(level - leaked + 1000, 0)
    else
        level = 0
    end
    if level > self.burst then
        return nil, "rejected"
    end
    if commit then
        write_bucket(self.dict, key, level, now)
    end
    return level / self.rate, level / 1000
end

function Limiter:uncommit(key)
    local level, at = read_bucket(self.dict, assert(key))
    if not level then
        return nil, level == false and FOREIGN or "not found"
    end
    write_bucket(self.dict, key, math.max(level - 1000, 0), at)
    return true
end

function Limiter:set_rate(rate)
    self.rate = rate * 1000
end

function Limiter:set_burst(burst)
    self.burst = burst * 1000
end

return Limiter
