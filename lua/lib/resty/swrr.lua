-- Smooth weighted round robin, as nginx's upstreams do it.

local function pick(self)
    local credit, total, best = self.credit, 0, self.ids[1]
    for _, id in ipairs(self.ids) do
        local weight = self.nodes[id]
        credit[id], total = credit[id] + weight, total + weight
        if credit[id] > credit[best] then
            best = id
        end
    end
    credit[best] = credit[best] - total
    return best
end

local function restart(self)
    local earned = self.turn and self.credit or {}
    self.credit = {}
    for _, id in ipairs(self.ids) do
        self.credit[id] = earned[id] or 0
    end
    -- Workers that began at the same node would all send their first requests to it.
    if not self.turn then
        self.turn = math.random(#self.ids)
        for _ = 1, self.turn do
            pick(self)
        end
    end
end

return require "resty.balancer.internal.weighted" (restart, pick)
