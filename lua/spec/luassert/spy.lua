-- Spies, and the assertions about them.
local luassert = require "luassert"
local values = require "gateway.test.values"

local pack = values.pack

local spy = {}

-- Keeps arguments as they were at the call, since the code may change a table later.
local function record(...)
    local refs = pack(...)
    return { refs = refs, vals = values.copy(refs) }
end

-- Tells whether a recorded list is the expected one, which may hold matchers.
local function fits(recorded, expected)
    for i = 1, math.max(recorded.vals.n, expected.n) do
        local want = expected[i]
        if getmetatable(want) == values.Matcher then
            if not want((want.by_reference and recorded.refs or recorded.vals)[i]) then
                return false
            end
        elseif not values.same(want, recorded.vals[i]) then
            return false
        end
    end
    return recorded.vals.n == expected.n
end

function spy.fits(arguments, expected)
    return fits({ refs = arguments, vals = arguments }, expected)
end

local Spy = values.Spy

function Spy:__call(...)
    self.calls[#self.calls + 1] = record(...)
    local results = record(self.callback(...))
    self.returnvals[#self.returnvals + 1] = results
    return unpack(results.refs, 1, results.refs.n)
end

function spy.is_spy(value)
    return getmetatable(value) == Spy
end

local function clear(self)
    self.calls, self.returnvals = {}, {}
    return self
end

function spy.new(callback)
    callback = callback or function() end
    if not values.callable(callback) then
        error("cannot spy on a " .. type(callback), 2)
    end
    return setmetatable(clear { callback = callback, clear = clear, revert = function() return callback end }, Spy)
end

-- Puts a spy on callback in place of object[key], until it is reverted.
function spy.replace(object, key, callback)
    local self, original, reverted = spy.new(callback), object[key], false
    function self.revert()
        if not reverted then
            object[key], reverted = original, true
        end
        return original
    end
    object[key] = self
    table.insert(luassert.undo, self.revert)
    return self
end

function spy.on(object, key)
    return spy.replace(object, key, object[key])
end

local function choose(state, args)
    if not spy.is_spy(args[1]) then
        error("expected a spy or a stub, got " .. values.show(args[1]), 0)
    end
    state.payload, state.failure_message = args[1], args[2] or state.failure_message
end

luassert:register("modifier", "spy", choose)
luassert:register("modifier", "stub", choose)

local function assertion(name, check)
    luassert.registry.assertion[name] = { built_in = true, callback = function(state, args)
        return check(state.payload or error("assert.spy(s) must come before " .. name, 0), args)
    end }
end

local function counting(name, compare)
    assertion(name, function(self, args)
        local count, limit = #self.calls, args[1]
        return limit and compare(count, limit) or not limit and count > 0, nil, function(negation)
            local wanted = name:gsub("_", " ") .. (limit and " " .. limit .. " time(s)" or "")
            return "expected it " .. negation .. "to be " .. wanted .. ", and it was called " .. count .. " time(s)"
        end
    end)
end

counting("called", function(count, limit) return count == limit end)
counting("called_at_least", function(count, limit) return count >= limit end)
counting("called_at_most", function(count, limit) return count <= limit end)
counting("called_more_than", function(count, limit) return count > limit end)
counting("called_less_than", function(count, limit) return count < limit end)

local function listing(name, field, noun)
    assertion(name, function(self, args)
        local found = false
        for _, recorded in ipairs(self[field]) do
            found = found or fits(recorded, args)
        end
        return found, nil, function(negation)
            local lines = { "expected " .. (negation == "" and "a " or "no ") .. noun .. " with these values" }
            lines[2] = "- expected " .. values.show_list(args)
            for i = math.max(#self[field] - 9, 1), #self[field] do
                lines[#lines + 1] = "+ got      " .. values.show_list(self[field][i].vals)
            end
            return table.concat(lines, "\n") .. (#self[field] == 0 and "\n+ got no " .. noun or "")
        end
    end)
end

listing("called_with", "calls", "call")
listing("returned_with", "returnvals", "return")

return setmetatable(spy, { __call = function(_, callback) return spy.new(callback) end })
