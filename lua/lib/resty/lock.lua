-- resty.lock: a mutex for all workers, kept as a key of a shared dictionary.
local hold = require "resty.lock.hold"

local Lock = { _VERSION = "0.09" }
local meta = { __index = Lock }

local SHORTEST_STEP = 0.001

function Lock.new(_, dict_name, opts)
    local dict = ngx.shared[dict_name]
    if not dict then
        return nil, "dictionary not found"
    end
    opts = opts or {}
    local exptime = opts.exptime or 30
    local timeout = opts.timeout and math.min(opts.timeout, exptime)
    return setmetatable({
        dict = dict,
        dict_name = dict_name,
        exptime = exptime,
        timeout = timeout or 5,
        step = math.min(opts.step or SHORTEST_STEP, timeout or math.huge),
        ratio = opts.ratio or 2,
        max_step = opts.max_step or 0.5,
    }, meta)
end

-- Returns how many seconds it slept before it got the lock.
function Lock:lock(key)
    if not key then
        return nil, "nil key"
    elseif self.held then
        return nil, "locked"
    end
    local slept, left, step = 0, self.timeout, self.step
    while true do
        local ok, err = self.dict:add(key, true, self.exptime)
        if ok then
            self.key, self.held = key, hold.new(self.dict_name, key, self.exptime)
            return slept
        elseif err ~= "exists" then
            return nil, err
        elseif left <= 0 then
            return nil, "timeout"
        end
        ngx.sleep(step)
        slept, left = slept + step, left - step
        step = math.min(math.max(step * self.ratio, SHORTEST_STEP), left, self.max_step)
    end
end

function Lock:unlock()
    if not self.held then
        return nil, "unlocked"
    end
    hold.cancel(self.held)
    local ok, err = self.dict:delete(self.key)
    if not ok then
        return nil, err
    end
    self.held = nil
    return 1
end

-- Makes the lock last that many seconds from now.
function Lock:expire(seconds)
    if not self.held then
        return nil, "unlocked"
    end
    seconds = seconds or self.exptime
    local ok, err = self.dict:replace(self.key, true, seconds)
    if not ok then
        return nil, err
    end
    hold.cancel(self.held)
    self.held = hold.new(self.dict_name, self.key, seconds)
    return true
end

return Lock
