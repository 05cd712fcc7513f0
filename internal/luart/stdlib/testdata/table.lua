-- luacheck: read globals is fails
local t = { "a", "b", "c" }
table.insert(t, "d")
table.insert(t, 1, "z")
is("z,a,b,c,d", table.concat(t, ","))
is("a d zbc", table.remove(t, 2), table.remove(t), table.concat(t))
is("", table.remove(t, 4))
is("", table.remove({}))
table.insert(t, 9, "far")
is("far 9 3", table.unpack(t, 9, 9), table.maxn(t), table.getn({ 1, 2, 3 }))
fails("wrong number of arguments to 'insert'", table.insert, t, 1, 2, 3)

is("1 1 2 3", table.unpack(table.move({ 1, 2, 3 }, 1, 3, 2)))
is("3 4 3 4", table.unpack(table.move({ 1, 2, 3, 4 }, 3, 4, 1)))
is("9 1 2", table.unpack(table.move({ 1, 2 }, 1, 2, 2, { 9 })))

local packed = table.pack(1, nil, 3, nil)
is("4 1 nil 3 nil", packed.n, table.unpack(packed, 1, packed.n))
fails("too many results to unpack", table.unpack, {}, 1, 1e9)
fails("invalid value (nil) at index 2 in table for 'concat'", table.concat, { 1 }, "", 1, 1e9)
is("0.1-1e+15", table.concat({ 0.1, 1e15 }, "-"))

fails("attempt to compare string with number", table.sort, { 1, "a" })
fails("invalid order function for sorting", table.sort, { 1, 2, 3, 4, 5 }, function() return true end)

is("k", table.foreach({ k = 1 }, function(k) return k end))
is("2", table.foreachi({ "a", "b" }, function(i, v) return v == "b" and i or nil end))

is("nil", table.nkeys)
local nkeys, isarray, isempty = require "table.nkeys", require "table.isarray", require "table.isempty"
is("true", table.nkeys == nkeys)
local mixed = require "table.new"(1e12, -1)
mixed[1], mixed.k = 1, 2
local copy = require "table.clone"(mixed)
require "table.clear"(mixed)
is("0 true true", nkeys(mixed), isempty(mixed), isarray(mixed))
is("2 false false true", nkeys(copy), isempty(copy), isarray(copy), isarray({ [1] = 1, [5] = 1 }))
