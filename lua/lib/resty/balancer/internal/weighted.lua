-- What resty.roundrobin and resty.swrr share: a table of weights that can be changed.

-- Returns a class. restart(self) follows each change, and pick(self) chooses a node.
return function(restart, pick)
    local class = { find = pick, next = pick }
    local metatable = { __index = class }

    local function changed(self)
        self.ids = {}
        for id in pairs(self.nodes) do
            self.ids[#self.ids + 1] = id
        end
        if #self.ids == 0 then
            error("empty nodes", 3)
        end
        restart(self)
    end

    function class:reinit(nodes)
        self.nodes, self.turn = {}, nil
        for id, weight in pairs(nodes) do
            self.nodes[id] = tonumber(weight)
        end
        changed(self)
    end

    function class.new(_, nodes)
        local self = setmetatable({}, metatable)
        self:reinit(nodes)
        return self
    end

    function class:set(id, weight)
        weight = math.max(tonumber(weight) or 0, 0)
        if weight ~= (self.nodes[id] or 0) then
            self.nodes[id] = weight > 0 and weight or nil
            changed(self)
        end
    end

    function class:incr(id, weight)
        self:set(id, (self.nodes[id] or 0) + (tonumber(weight) or 1))
    end

    function class:decr(id, weight)
        self:incr(id, -(tonumber(weight) or 1))
    end

    function class:delete(id)
        self.nodes[id] = nil
        changed(self)
    end

    return class
end
