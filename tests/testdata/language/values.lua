-- Programs that stock gopher-lua gets wrong without an error.
local expect = require "expect"

expect("nil", "local ok, t, tok = true, {}, 1; ok = t.on and tok; return ok")
expect("2 1", "local a, b = 1, 2; a, b = b, a; return a, b")
expect("x 2", "local t, i = {}, 1; t[i], i = 'x', 2; return t[1], i")
expect("1 2", "return (function(...) local a, b = 0, 2; a = (...); return a, b end)(1, 5)")
expect("1", "local function f() return 1, 2, 3 end; return #{0, k = f()}")
expect("53", "local function f() return 1, 2, 3 end; return #{" .. ("0,"):rep(50) .. "f()}")
expect("nil", "local f = function() return f end; return f()")
expect("3", "local a = 1; local function f() a = 2; return 1 end; return a + f()")
expect("2", "local n = 1; local function f() return n end; pcall(error); n = 2; return f()")
expect("1 2", "local f, i = {}, 0; repeat i = i + 1; local j = i; f[i] = function() return j end until j == 2\n"
    .. "return f[1](), f[2]()")

expect("1700000000.123 1e+15 0.1", "local a, b = 1700000000.123, 1e15; return a .. '', b .. '', 0.1 .. ''")
expect("1.0000000000001e+14", "return 100000000000005")
expect("-0 -0 -0 -0 0", "local z, m = 0, -1; return z * m, z / m, -z - z, -z + -z, z + -z")
expect("true true", "local ten = 10; return ten ^ -5 == 1e-5, ten ^ 30 == 1e30")
expect("2 -2 nan 0.5", "local a = 3; return -1 % a, 1 % -a, a % 0, 3.5 % a")
expect("11 16 -10 5", "local s = '010'; return s + 1, '0x10' * 1, -s, s / 2")
expect("false false", "return pcall(function() return '1_0' + 1 end), (pcall(function() return '0o7' * 1 end))")
expect("true", "for i = 0.1, 1, 1e17 do return i == 0.1 end")
expect("3", "local n = 0; for _ = '1', '2', '0.5' do n = n + 1 end; return n")
expect("0", "local n = 0; for _ = 2, 1, 0 do n = 1; break end; return n")

expect("2 0 1", "local a, b, c = {}, {}, {1}; a[2] = 1; b[1e7] = 1; c[100] = 1; return #a, #b, #c")
expect("1 3 2", "local a = 1; return #{1, nil, 3}, #{a, b, a}, #{nil, 2}")
expect("0 1 4", "local function f(...) return #{...} end; return f(nil, nil, 3), f(1, nil, 3), f(1, 2, 3, 4, nil, 6)")
expect("100", "local t = {}; for i = 100, 1, -1 do t[i] = i end; return #t")
expect("3 nil", "local t, n = {a = 1, b = 2, c = 3}, 0; for k in pairs(t) do t.c = t.c; t[k] = nil; n = n + 1 end\n"
    .. "return n, next(t)")

expect("nil 7", "local u = 1; local f = loadstring(string.dump(function(a) local v = u; u = a; return v end))\n"
    .. "return f(7), f()")
expect("1 2", "local o = {}; function o:m(a) return self, a end; return loadstring(string.dump(o.m))(1, 2)")
expect("t:3: e", "\nlocal function f()\nerror('e') end; loadstring(string.dump(f))()")

-- A table that is read often still shows every change.
expect("1 2 nil 3", [[local m = {f = function() return 1 end}; local o = setmetatable({}, {__index = m})
    local function get() local s = "" .. 1; return o.f and o.f(s) end
    for _ = 1, 2000 do get() end
    local a = get(); m.f = function() return 2 end
    local b = get(); rawset(m, "f", nil)
    local c = get(); getmetatable(o).__index = {f = function() return 3 end}
    return a, b, c, get()]])
expect("nil 1 nil", [[local function get() return tostring(late_global) end
    for _ = 1, 2000 do get() end
    local a = get(); late_global = 1
    local b = get(); getfenv(1)["late_" .. "global"] = nil
    return a, b, get()]])
-- Straight code keeps its registers across builtins and metamethods.
expect("a 3 b nil 2", [[local t = setmetatable({}, {__index = function(_, k) return k end})
    local a = t[tostring("a")]; local n = select("#", string.byte("xyz", 1, -1)); local b, c = rawget({"b"}, 1)
    return a, n, b, c, select("#", unpack({}, 1, 2))]])
expect("7", "local x = setfenv(1, {y = 7}); return y")
-- Small predicates give the same results wherever they are called from.
expect("true false nil 1 nil 3 2", [[local function empty(_, s) return s == nil or "" == s end
    local function pick(a, b) local c, d; if a then return b, c end; return d end
    local function swap(a, b) return b, a end
    local t = {}; t.a = empty(); t.b = empty(1, "x", 3); t.c = pick(); t.d, t.e = pick(true, 1)
    t.f = select("#", 0, swap(string.byte("ab", 1, 2)))
    return t.a, t.b, t.c, t.d, t.e, t.f, (swap(1, 2))]])
expect("true", [[local a; G = setmetatable({}, {__index = function() return a == G end})
    a = G; a = a.field; return a]])
