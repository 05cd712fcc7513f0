-- Stubs: spies that do not call what they replace.
local spy = require "luassert.spy"
local values = require "gateway.test.values"

local stub = { is_stub = spy.is_spy }

local function returning(...)
    local results = values.pack(...)
    return function() return unpack(results, 1, results.n) end
end

-- What follows the key is a function to call instead, or else the values to return.
function stub.new(object, key, ...)
    if object == nil and key == nil then
        object, key = {}, ""
    end
    if type(object) ~= "table" or key == nil or object[key] ~= nil and not values.callable(object[key]) then
        error("a stub needs a table, and the key of a function or of nothing", 2)
    end
    local default = { behave = select("#", ...) == 1 and values.callable(...) and ... or returning(...) }
    local cases = {}
    local self = spy.replace(object, key, function(...)
        for _, case in ipairs(cases) do
            if case.behave and spy.fits(values.pack(...), case.arguments) then
                return case.behave(...)
            end
        end
        return default.behave(...)
    end)

    local function setters(case)
        local function invokes(fn)
            case.behave = fn
            return self
        end
        return { invokes = invokes, returns = function(...) return invokes(returning(...)) end }
    end
    self.by_default = setters(default)
    self.returns, self.invokes = self.by_default.returns, self.by_default.invokes
    function self.on_call_with(...)
        cases[#cases + 1] = { arguments = values.copy(values.pack(...)) }
        return setters(cases[#cases])
    end
    return self
end

return setmetatable(stub, { __call = function(_, ...) return stub.new(...) end })
