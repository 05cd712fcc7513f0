-- Metamethods, and what the compiler's caches and shortcuts must not get wrong.
local expect = require "expect"

local callable = "local callable = setmetatable({}, {__call = function(_, a, b) return type(a) .. type(b) end}) "
for _, operator in ipairs({ "+ add", "- sub", "* mul", "/ div", "% mod", "^ pow", ".. concat" }) do
    local sign, event = operator:match("(%S+) (%S+)")
    expect("tablenumber stringtable", callable .. "local o = setmetatable({}, {__" .. event .. " = callable})"
        .. " return o " .. sign .. " 1, '1' " .. sign .. " o")
end
expect("true false", callable .. "local m = {__eq = callable} local a, b = setmetatable({}, m), setmetatable({}, m)\n"
    .. "return a == b, a ~= b")
expect("false", "local function eq() return {__eq = function() return true end} end\n"
    .. "return setmetatable({}, eq()) == setmetatable({}, eq())")
expect("nil nil nil", "local m = getmetatable('') return m.__add, m.__sub, m.__mul")
expect("-0 -0", "local tiny, zero = 1e-200, 0 return -tiny * tiny, zero * -1")
expect("t:1: loop in gettable", "local t = {} setmetatable(t, {__index = t}) return t.x")
expect("t:1: loop in settable", "local t = {} setmetatable(t, {__newindex = t}) t.x = 1")

expect("A b A", [[
    local old, seen = getmetatable(""), {}
    for i = 1, 3 do
        debug.setmetatable("", i == 2 and {__index = {upper = function() return "b" end}} or old)
        seen[i] = ("a"):upper()
    end
    return unpack(seen)]])
expect("1 n", [[
    local seen = {}
    for i = 1, 2 do
        debug.setmetatable(0, i == 2 and {__tostring = function() return "n" end} or nil)
        seen[i] = tostring(i)
    end
    debug.setmetatable(0, nil)
    return unpack(seen)]])
expect("zero zero 1", "local t, zero = {}, 0 t[-zero] = 'zero' return t[0], t[-zero], 1 / next(t) > 0 and 1")
expect("invalid key to 'next'", "for _ in next, {a = 1}, 'b' do end")
expect("2 b", "for i, v in ipairs({}), {'a', 'b'}, 1 do return i, v end")
expect("true true", "local x, t = nil, {[true] = true} return (not x) == true, t[1 < 2 and not x]")

expect("5 7 3", [[
    local function change() debug.setlocal(2, 1, 5) debug.setlocal(2, 2, 7) end
    local function f(a, b) local function get() return b end change() return a, get(), #"abc" end
    for _ = 1, 30 do f(1, 2) end
    return f(1, 2)]])
expect("2 2", [[
    local a, b = 1, 2
    local function f() return a end
    local function g() return b end
    for _ = 1, 30 do f() end
    debug.upvaluejoin(f, 1, g, 1)
    return f(), select(2, debug.getupvalue(f, 1))]])
expect("30", [[
    local x = 0
    local co = coroutine.wrap(function()
        local function deep(n) if n > 0 then return 1 + deep(n - 1) end return 0 end
        while true do x = x + 1 pcall(coroutine.yield, deep(x * 20)) end
    end)
    for _ = 1, 30 do co() end
    return x]])
expect("-0 1", "local t = setmetatable({}, {__index = function(_, key) return key end}) return t[-0], t[1]")
