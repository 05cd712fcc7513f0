-- What every class of resty.openssl shares. An object keeps its state in ctx, as the originals do.

local clone = require "table.clone"
local getmetatable, setmetatable, type = getmetatable, setmetatable, type

local _M = {}

-- Returns a module, a function that makes an object of it from a ctx, and the objects' metatable.
function _M.new()
    local module = {}
    local meta = { __index = module }

    function module.istype(value)
        return getmetatable(value) == meta
    end

    return module, function(ctx) return setmetatable({ ctx = ctx }, meta) end, meta
end

-- Passes on a result, or puts the caller's name before the reason for a failure.
function _M.result(where, value, err)
    if value == nil then
        return nil, where .. ": " .. err
    end
    return value
end

-- The same, for functions that answer true or false.
function _M.outcome(where, ok, err)
    if not ok then
        return false, where .. ": " .. err
    end
    return true
end

-- Adds dup, for a class whose ctx is a table. The default copy is shallow.
function _M.copyable(module, wrap, name, copy)
    function module.dup(ctx)
        if type(ctx) ~= "table" then
            return nil, name .. ".dup: expect a " .. name .. " ctx at #1"
        end
        return wrap((copy or clone)(ctx))
    end
end

-- Adds the methods of a digest or a MAC, whose ctx is a native sum.
function _M.summing(module)
    function module:update(...)
        self.ctx:update(...)
        return true, nil
    end

    function module:final(last)
        return self.ctx:final(last or nil)
    end

    function module:reset()
        self.ctx:reset()
        return true
    end
end

return _M
