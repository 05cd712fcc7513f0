local check = require "check"
local is, fails = check.is, check.fails
local buffer = require "string.buffer"

local b = buffer.new(16)
b:put("ab", 1.5, buffer.new():set("cd")):putf("%03d", 7)
is("ab1.5cd007 10 <ab1.5cd007", b, #b, "<" .. b)
is("a b1", b:get(1, 2))
is("cd007x 0", b:skip(2):put("x"):get(), #b)
fails("string/number/__tostring expected, got table", b.put, b, {})

is("\33a \2 \7\0\0\0\0\0\0\240\63", buffer.encode("a"), buffer.encode(true), buffer.encode(1))
is("\13\2\1\1\33k\8", buffer.encode { false, k = {} })
local long = ("x"):rep(300)
local copy = buffer.decode(buffer.encode { 1, 2, [0] = 0, [9] = long, nested = { long:rep(100) }, null = ngx.null })
is("2 0 300 30000 true", copy[2], copy[0], #copy[9], #copy.nested[1], copy.null == ngx.null)
is("0", buffer.decode("\10\1\6\0\0\0\0")[0])

local class = {}
local packed = buffer.new { dict = { "name" }, metatable = { class } }
packed:encode(setmetatable({ name = true }, class)):encode("next")
is("\14\0\9\1\15\0\2\36next", packed)
is("true next", getmetatable(packed:decode()) == class, packed:decode())

local cycle = {}
cycle[1] = cycle
fails("too deep to serialize", buffer.encode, cycle)
fails("cannot serialize 'function'", buffer.encode, print)
fails("unexpected end of buffer", buffer.decode, "\12\200\1")
fails("left-over data in buffer", buffer.decode, "\1\1")
