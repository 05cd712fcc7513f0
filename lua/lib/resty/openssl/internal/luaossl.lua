-- Makes luaossl's module for a digest or a MAC, from a function that begins one.

return function(start)
    local module, methods = {}, {}
    local meta = { __index = methods }

    function module.new(...)
        return setmetatable({ ctx = assert(start(...)) }, meta)
    end

    function module.interpose(name, method)
        local old = methods[name]
        methods[name] = method
        return old
    end

    function methods:update(...)
        self.ctx:update(...)
        return self
    end

    function methods:final(...)
        return self:update(...).ctx:final()
    end

    return module
end
