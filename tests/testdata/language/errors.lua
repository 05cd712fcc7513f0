-- The words, names and lines of errors at run time.
local expect = require "expect"

expect("t:1: attempt to index local 'a' (a nil value)", "local a; return a[1]")
expect("t:1: attempt to index local 'a' (a nil value)", "local a; a:m()")
expect("t:1: attempt to index upvalue 'a' (a number value)", "local a = 1; (function() a.b = 1 end)()")
expect("t:1: attempt to index a nil value", "local a = {}; return a[1].b")
expect("t:1: attempt to index a number value", "local a = setmetatable({}, {__index = 1}); return a.b")
expect("t:1: attempt to index local 's' (a string value)", "local s = ''; s.x = 1")
expect("t:1: attempt to index global 'b' (a nil value)", "return (a or b).c")
expect("t:1: attempt to call global 'f' (a nil value)", "return f(1)")
expect("t:1: attempt to call a table value", "for _ in {} do end")
expect("t:1: attempt to call a nil value", "local function f() end; f()()")
expect("t:1: attempt to perform arithmetic on local 's' (a string value)", "local s = 'x'; return 1 + s")
expect("t:1: attempt to perform arithmetic on local 'a' (a nil value)", "local s, a = '1'; return s * a")
expect("t:1: attempt to perform arithmetic on global 'a' (a nil value)", "return -a")
expect("t:1: attempt to concatenate global 'b' (a nil value)", "return a .. b .. 'c'")
expect("t:1: attempt to get length of global 'a' (a nil value)", "return #a")
expect("t:1: attempt to compare number with nil", "return a > 1")
expect("t:1: attempt to compare nil with number", "return a <= 1")
expect("t:1: attempt to compare string with nil", "return 'a' <= a")
expect("t:1: attempt to compare two boolean values", "return true < false")
expect("t:1: table index is NaN", "local t = {[0/0] = 1}")
expect("t:1: 'for' initial value must be a number", "for _ = a, 1 do end")
expect("t:1: 'for' step must be a number", "for _ = 1, 2, {} do end")
expect("t:1: loop in gettable", "local t = {}; setmetatable(t, {__index = t}); return t.x")
expect("t:1: loop in settable", "local t = {}; setmetatable(t, {__newindex = t}); t.x = 1")
expect("t:2: attempt to call method 'm' (a nil value)", "local o = {}; o\n:m(\n)")
expect("t:3: attempt to concatenate global 'a' (a nil value)", "return a ..\n'b' ..\n'c'")
expect("false attempt to call a nil value", "return pcall(nil)")
expect("false attempt to call a number value", "return pcall(1, 'x')")

expect("t:1: bad argument #1 to 'r' (string expected, got no value)", "local r = string.rep; r()")
expect("t:1: bad argument #1 to 'rep' (number expected, got table)", "local s = ''; s:rep({})")
expect("t:1: calling 'rep' on bad self (string expected, got table)", "local t = {rep = string.rep}; t:rep()")
expect("t:2: e", "local t = setmetatable({}, {__index = function() error('e', 2) end})\nlocal _ = t[1]")
expect("__concat metamethod", "local i; local _ = setmetatable({}, {__concat = function()\n"
    .. "i = debug.getinfo(1, 'n') end}) .. ''; return i.name, i.namewhat")

-- ngx.var.name is compiled apart, and must mean no more than any other chain of fields.
expect("t:1: attempt to index global 'ngx' (a nil value)", "setfenv(1, {}); return ngx.var.a")
expect("t:1: attempt to index field 'var' (a number value)", "setfenv(1, {ngx = {var = 1}}); return ngx.var.a")
expect("t:1: attempt to call field 'a' (a nil value)", "setfenv(1, {ngx = {var = {}}}); ngx.var.a()")
expect("t:1: attempt to index field 'b' (a nil value)", "local a = {a = {}}; return a.a.b.c")
expect("t:1: a",
    "local e = error; local var = setmetatable({}, {__index = function(_, k) e(k, 2) end}); " ..
    "setfenv(1, {ngx = {var = var}}); return ngx.var.a")
expect("1 table",
    "local x, y = 1; setfenv(1, {ngx = {var = setmetatable({}, {__index = type})}}); y = ngx.var.a; return x, y")
