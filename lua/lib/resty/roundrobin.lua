-- Weighted round robin. Each pass over the nodes takes those whose weight reaches a level,
-- and the level falls from the greatest weight by their common divisor.

local function restart(self)
    local step, greatest = 0, 0
    for _, weight in pairs(self.nodes) do
        greatest = math.max(greatest, weight)
        while weight > 0 do
            step, weight = weight, step % weight
        end
    end
    self.gcd, self.max_weight = step, greatest
    -- Workers that began at the same node would all send their first requests to it.
    self.level = self.turn and math.min(self.level, greatest) or greatest
    self.turn = self.turn or math.random(#self.ids)
end

local function pick(self)
    local ids, nodes = self.ids, self.nodes
    if #ids == 1 then
        return ids[1]
    end
    repeat
        self.turn = self.turn + 1
        if self.turn > #ids then
            self.turn, self.level = 1, self.level > self.gcd and self.level - self.gcd or self.max_weight
        end
    until math.max(nodes[ids[self.turn]], 0) >= self.level
    return ids[self.turn]
end

return require "resty.balancer.internal.weighted" (restart, pick)
