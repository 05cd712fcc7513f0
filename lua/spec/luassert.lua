-- luassert's interface: assert.are_not.same(a, b), assert.spy(s).was.called(1), assert:register(...).
local checks = require "gateway.test.checks"
local say = require "say"
local values = require "gateway.test.values"
local words = require "gateway.test.words"

local registry = { assertion = {}, modifier = {}, matcher = {} }

for name, check in pairs(checks) do
    registry.assertion[name] = { callback = check, built_in = true }
end

registry.modifier.message = { callback = function(state, args)
    state.failure_message = args[1] or state.failure_message
end }

local function known(name)
    return registry.assertion[name] or registry.modifier[name]
end

local function explain(assertion, state, args, describe)
    local message
    if assertion.built_in then
        message = describe(state.mod and "" or "not ")
    else
        local shown = {}
        for i = 1, args.n do
            shown[i] = args.nofmt and args.nofmt[i] and args[i] or values.show(args[i])
        end
        message = say(state.mod and assertion.positive or assertion.negative, shown) or "assertion failed!"
    end
    local note = state.failure_message
    if note == nil then
        return message
    end
    return (type(note) == "string" and note or values.show(note)) .. "\n" .. message
end

local Chain = {}

local function chain(names, state)
    return setmetatable({ [Chain] = { names = names, state = state } }, Chain)
end

function Chain.__index(link, name)
    link = rawget(link, Chain)
    return chain(link.names .. "_" .. name, link.state)
end

function Chain.__call(link, ...)
    link = rawget(link, Chain)
    local args, state = values.pack(...), {}
    for key, value in pairs(link.state) do
        state[key] = value
    end
    local names, negated = words.parse(link.names, known)
    state.mod = state.mod ~= negated
    local assertion
    for _, name in ipairs(names) do
        assertion = registry.assertion[name] or assertion
    end
    for _, name in ipairs(names) do
        if not registry.assertion[name] then
            registry.modifier[name].callback(state, assertion and values.pack() or args, 2)
        end
    end
    if #names == 0 then
        error("assert" .. link.names:gsub("_", ".") .. " asserts nothing", 2)
    elseif not assertion then
        return chain("", state)
    end
    local holds, results, describe = assertion.callback(state, args, 2)
    if (not holds) == state.mod then
        error(explain(assertion, state, args, describe), 2)
    elseif results then
        return unpack(results, 1, results.n or #results)
    end
    return ...
end

local luassert = { registry = registry }

function luassert:register(kind, name, callback, positive, negative)
    registry[kind][name:lower()] = { callback = callback, positive = positive, negative = negative }
end

function luassert:unregister(kind, name)
    registry[kind][name:lower()] = nil
end

-- These tune luassert's formatting, which is not used here.
function luassert:set_parameter() end
function luassert:add_formatter() end

-- The functions that undo each spy and stub, oldest first.
luassert.undo = {}

function luassert:snapshot()
    local count = #luassert.undo
    return { revert = function()
        while #luassert.undo > count do
            table.remove(luassert.undo)()
        end
    end }
end

local Level = {}

function luassert:level(level)
    return setmetatable({ level = level }, Level)
end

return setmetatable(luassert, {
    __index = function(_, name) return chain("_" .. name, { mod = true }) end,
    __call = function(_, ...)
        if ... then
            return ...
        end
        local message, level = select(2, ...)
        error(message or "assertion failed!", 1 + (getmetatable(level) == Level and level.level or 1))
    end,
})
