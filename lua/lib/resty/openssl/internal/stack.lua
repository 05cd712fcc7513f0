-- A class of lists. Its ctx is an array, and read turns an element into what a script sees.

local class = require "resty.openssl.internal.class"

-- With spread, read returns an array, whose items are what each and pairs give.
return function(name, read, spread)
    local module, wrap, meta = class.new()
    class.copyable(module, wrap, name)

    function module.new()
        return wrap({}), nil
    end

    function module:count()
        return #self.ctx
    end

    function module:index(key)
        local position = tonumber(key)
        if not position then
            return module[key]
        end
        local element = self.ctx[position]
        return element and read(element)
    end

    local function numbered(self)
        local position = 0
        return function()
            position = position + 1
            local element = self.ctx[position]
            if element then
                return position, read(element)
            end
        end
    end

    function module:each()
        local step = numbered(self)
        return not spread and step or function()
            local _, items = step()
            return unpack(items or {})
        end
    end

    function module:all()
        local elements = {}
        for position, element in numbered(self) do
            elements[position] = element
        end
        return elements
    end

    meta.__index, meta.__len, meta.__pairs, meta.__ipairs = module.index, module.count, module.each, numbered
    return module, meta
end
