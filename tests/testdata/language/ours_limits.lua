-- Whatever grows without bound ends in an error that can be caught.
local expect = require "expect"

local function overflows(source)
    expect("false true", "local ok, err = pcall(function() " .. source .. " end)\n"
        .. "return ok, tostring(err):find('overflow') ~= nil or err")
end
overflows "local function f() return 1 + f() end f()"
overflows "local function f(...) return f(1, unpack({}, 1, 7000), ...), 1 end f()"
overflows "local t = setmetatable({}, {__index = function(t, k) return t[k] + 1 end}) return t.x"
overflows "local t = setmetatable({}, {__newindex = function(t, k) t[k] = 1 end}) t.x = 1"
overflows "local t = setmetatable({}, {__concat = function(a, b) return a .. b end}) return t .. t"
overflows "local t = setmetatable({}, {__lt = function(a, b) return a < b end}) return t < 1"
overflows "local t = setmetatable({}, {__tostring = function(t) return tostring(t) .. '' end}) tostring(t)"
overflows "local t = setmetatable({}, {__call = function(t) t() end}) t()"
overflows "local function f() for _ in f do end end f()"
overflows "local function f() ('x'):gsub('x', f) end f()"
overflows "local function f() table.sort({1, 2}, f) end f()"
overflows "local function f() local _, err = pcall(f) error(err, 0) end f()"
overflows "local function f() local _, err = coroutine.resume(coroutine.create(f)) error(err, 0) end f()"
overflows "local function f() load(f) error('overflow') end f()"
overflows "local s = ('x'):rep(2^23) return loadstring('local s = ... return s' .. ('..s'):rep(150))(s)"
expect("false true", "local function f() return 1 + f() end local ok, trace = xpcall(f, debug.traceback)\n"
    .. "return ok, trace:find('stack overflow\\nstack traceback:') ~= nil")
expect("false", "local function f() return 1 + f() end return (xpcall(f, f))")
expect("false true", "local function f(...) return f(1, unpack({}, 1, 7000), ...), 1 end\n"
    .. "local ok, trace = xpcall(f, debug.traceback) return ok, trace:find('stack traceback:') ~= nil")
expect("false handled", "local function wide(...) return select('#', wide(1, ...)) end\n"
    .. "return xpcall(function() return wide(unpack({}, 1, 7000)) end, function() return 'handled' end)")
expect("false true", "local function f(t) return t:missing() end\n"
    .. "local ok, trace = xpcall(function() f({}) end, debug.traceback) return ok, trace:find('\\tt:1:') ~= nil")
expect("5000", "local function f(n) return n == 0 and 0 or 1 + f(n - 1) end return f(5000)")

local nested = "t:1: chunk has too many syntax levels"
expect(nested, "return " .. ("("):rep(1e6))
expect(nested, "return " .. ("{"):rep(1e6))
expect(nested, "return " .. ("- "):rep(1e6))
expect(nested, ("do "):rep(1e6))
expect(nested, "return a" .. ("..a"):rep(1e6))
local complex = "t:1: function or expression too complex"
expect(complex, "return a" .. ("+a"):rep(1e6))
expect(complex, "return a" .. (".a"):rep(1e6))
expect(complex, "f(" .. ("1,"):rep(300) .. "1)")
expect("t:1: control structure too long", "while a do " .. ("a = 1 "):rep(1e5) .. "end")

expect("30001", "local a = 1 return a" .. ("+a"):rep(30000))
expect("60000", "local a, b = 0, 1 " .. ("a = a + b "):rep(60000) .. "return a")
expect("1", "return #" .. ("{a = 1, b = 2, c = 3, "):rep(60) .. "1" .. ("}"):rep(60))
expect("41", "return #" .. ("{" .. ("1,"):rep(40)):rep(40) .. "1" .. ("}"):rep(40))
local entries = {}
for i = 1, 140000 do
    entries[i] = ("%d.5, k%d = true,"):format(i, i)
end
expect("140000 true", "if true then local t = {" .. table.concat(entries) .. "} return #t, t.k140000 end")
local constants = {}
for i = 1, 600 do
    constants[i] = ("t.k%d = %d.5"):format(i, i)
end
local crowded = "local t = {} " .. table.concat(constants, " ")
expect("600.5 1201", crowded .. " function t:m() return self.k600 end return t:m(), t.k600 + 600.5")
expect("t:1: attempt to call method 'late' (a nil value)", crowded .. " t:late()")
