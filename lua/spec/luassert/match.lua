-- Matchers for the arguments of spies: match._, match.is_string(), match.is_not.same(t).
local registry = require("luassert").registry
local values = require "gateway.test.values"
local words = require "gateway.test.words"

local builders = {}

-- A matcher is an assertion whose last required argument comes later.
for name, position in pairs { equal = 2, equals = 2, same = 2, matches = 2, match = 2, near = 2 } do
    builders[name] = position
end
for name in ("true false truthy falsy nil boolean number string table function userdata thread unique"):gmatch("%a+") do
    builders[name] = 1
end

local function from_assertion(name, position)
    return function(_, args)
        return function(value)
            local all = { n = math.max(args.n + 1, position) }
            for i = 1, args.n do
                all[i < position and i or i + 1] = args[i]
            end
            all[position] = value
            local ok, holds = pcall(registry.assertion[name].callback, {}, all)
            return ok and holds
        end
    end
end

for name, position in pairs(builders) do
    registry.matcher[name] = { callback = from_assertion(name, position) }
end

local function counting(name, enough)
    registry.matcher[name] = { callback = function(_, matchers)
        return function(value)
            local count = 0
            for i = 1, matchers.n do
                count = count + (matchers[i](value) and 1 or 0)
            end
            return enough(count, matchers.n)
        end
    end }
end

counting("all_of", function(count, all) return count == all end)
counting("any_of", function(count) return count > 0 end)
counting("none_of", function(count) return count == 0 end)

registry.matcher.ref = { callback = function(_, args)
    return function(value) return rawequal(value, args[1]) end
end }

local function chain(names)
    return setmetatable({}, {
        __index = function(_, name) return chain(names .. "_" .. name) end,
        __call = function(_, ...)
            local found, negated = words.parse(names, function(name) return registry.matcher[name] end)
            local name, args = found[#found] or error("match" .. names .. " matches nothing", 2), values.pack(...)
            local test = registry.matcher[name].callback({ mod = not negated }, args, 2)
            return setmetatable({
                name = names:sub(2) .. values.show_list(args),
                by_reference = name == "ref",
                test = function(value) return (not test(value)) == negated end,
            }, values.Matcher)
        end,
    })
end

local anything = setmetatable({ name = "anything", test = function() return true end }, values.Matcher)

return setmetatable({ _ = anything }, { __index = function(_, name) return chain("_" .. name) end })
