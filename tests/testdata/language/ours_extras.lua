-- The parts of Lua 5.2 that OpenResty's LuaJIT has, and Debian's lacks.
local expect = require "expect"

expect("7 1", "local t = setmetatable({1}, {__len = function() return 7 end}); return #t, rawlen(t)")
expect("3", "return rawlen('abc')")
expect("a 1", "for k, v in pairs(setmetatable({}, {__pairs = function() return next, {a = 1} end})) do return k, v end")
expect("1 x", "for i, v in ipairs(setmetatable({}, {__ipairs = function() return ipairs{'x'} end})) do return i, v end")
expect("3 1 nil 3", "local t = table.pack(1, nil, 3); return t.n, table.unpack(t, 1, t.n)")
expect("1", ";; local a = 1;; while true do break; a = 2 end return a")
expect("t:1: '<name>' expected near 'goto'", "local goto = 1")
expect("2", "local f = tostring\n(2) return f")
expect("true", "return select(2, coroutine.running()) ~= nil")

-- One operand's metamethod orders values of different types.
local ordered = [[
    local function n(v) return type(v) == "table" and v.n or tonumber(v) end
    local meta = { __lt = function(a, b) return n(a) < n(b) end }
    local two = setmetatable({ n = 2 }, meta)
]]
local comparisons = "return two < 3, two < 2, 1 < two, 2 < two, two <= 2, two <= 1, 2 <= two, 3 <= two"
local outcomes = "true false true false true false true false"
expect(outcomes, ordered .. comparisons)
expect(outcomes, ordered .. "meta.__le = function(a, b) return n(a) <= n(b) end " .. comparisons)
expect("true false true false", ordered .. "return two < {n = 3}, {n = 3} <= two, '1' < two, two <= '1'")
expect("3", ordered .. "local i = 0; while i <= two and not (two < i) do i = i + 1 end return i")

-- One operand's __le is enough, whatever the other is.
expect("true false", "local o = setmetatable({}, {__le = function(a) return a == 's' end}) return 's' <= o, o <= 's'")
expect("t:1: attempt to call a table value", "return setmetatable({}, {__add = {}}) + 1")
