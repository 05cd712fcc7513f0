-- resty.limit.conn: limits how many requests of each key are in progress at once.
local Limiter = { _VERSION = "0.09" }
local meta = { __index = Limiter }

function Limiter.new(dict_name, conn, burst, default_delay)
    local dict = ngx.shared[dict_name]
    if not dict then
        return nil, "shared dict not found"
    end
    assert(conn > 0 and burst >= 0 and default_delay > 0)
    return setmetatable({ dict = dict, max = conn, burst = burst, unit_delay = default_delay }, meta)
end

-- Returns the delay in seconds and the number in progress, or nil and "rejected".
function Limiter:incoming(key, commit)
    self.committed = false
    local active, err
    if commit then
        -- Counting first and undoing it later keeps the workers from racing.
        active, err = self.dict:incr(key, 1, 0)
    else
        active = (self.dict:get(key) or 0) + 1
    end
    if not active then
        return nil, err
    end
    if active > self.max + self.burst then
        if commit then
            err = select(2, self:uncommit(key))
        end
        return nil, err or "rejected"
    end
    self.committed = commit and true or false
    local turns_to_wait = active > self.max and math.floor((active - 1) / self.max) or 0
    return turns_to_wait * self.unit_delay, active
end

function Limiter:is_committed()
    return self.committed
end

function Limiter:uncommit(key)
    return self.dict:incr(assert(key), -1)
end

-- The latency of the request that ends refines the estimate of one turn's delay.
function Limiter:leaving(key, latency)
    local active, err = self:uncommit(key)
    if not active then
        return nil, err
    end
    if latency then
        self.unit_delay = (self.unit_delay + latency) / 2
    end
    return active
end

function Limiter:set_conn(conn)
    self.max = conn
end

function Limiter:set_burst(burst)
    self.burst = burst
end

return Limiter
