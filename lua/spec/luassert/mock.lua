-- Puts spies or stubs on all the functions in a table, and in the tables inside it.
local spy = require "luassert.spy"
local stub = require "luassert.stub"

local mock = {}

local function walk(object, visit, seen)
    if type(object) ~= "table" or seen[object] then
        return object
    end
    seen[object] = true
    for key, value in pairs(object) do
        if type(value) == "function" or spy.is_spy(value) then
            visit(object, key, value)
        else
            walk(value, visit, seen)
        end
    end
    return object
end

function mock.new(object, stubs, ...)
    local behaviour = ...
    if type(object) == "function" then
        return stubs and stub.new() or spy.new(object)
    end
    return walk(object, function(holder, key, value)
        if spy.is_spy(value) then
            return
        elseif stubs then
            stub.new(holder, key, behaviour)
        else
            spy.on(holder, key)
        end
    end, {})
end

for _, method in ipairs { "clear", "revert" } do
    mock[method] = function(object)
        return walk(object, function(_, _, value)
            if spy.is_spy(value) then
                value[method](value)
            end
        end, {})
    end
end

return setmetatable(mock, { __call = function(_, ...) return mock.new(...) end })
