-- resty.limit.count: allows each key a number of requests in a fixed window of time.
local Limiter = { _VERSION = "0.09" }
local meta = { __index = Limiter }

function Limiter.new(dict_name, count, window)
    local dict = ngx.shared[dict_name]
    if not dict then
        return nil, "shared dict not found"
    end
    assert(count > 0 and window > 0)
    return setmetatable({ dict = dict, limit = count, window = window }, meta)
end

-- Returns 0 and how many requests are left, or nil and "rejected".
function Limiter:incoming(key, commit)
    local left, err
    if commit then
        left, err = self.dict:incr(key, -1, self.limit, self.window)
    else
        left = (self.dict:get(key) or self.limit) - 1
    end
    if left and left >= 0 then
        return 0, left
    end
    return nil, err or "rejected"
end

function Limiter:uncommit(key)
    local left, err = self.dict:incr(assert(key), 1)
    if left or err == "not found" then
        return left or self.limit
    end
    return nil, err
end

return Limiter
