-- luacheck: read globals is fails
is("ab,ab,ab  ", ("ab"):rep(3, ","), ("ab"):rep(0), (""):rep(1e15))
is("3 ABC\200 3 A\0", string.len(123), ("aBc\200"):upper(), #string.upper(123), string.char(65, 0))
is("4 3", ("abc"):find("", 4))
is("nil nil", ("abc"):find("", 5), ("abc"):match(".*", 5))
is("2 2", ("a.b"):find(".", 1, true))
is("<obj>", ("<%s>"):format(setmetatable({}, { __tostring = function() return "obj" end })))
is("2000000", #(("a"):rep(2e6) .. "b"):match("^(.-)b"))

-- A replacement function may use patterns itself.
is("[b-][d-] 2", ("abcd"):gsub("..", function(pair) return "[" .. pair:gsub(".(.)", "%1-") .. "]" end))

-- More patterns than the cache holds.
for i = 1, 1200 do
    is(tostring(i), ("n" .. i):match("^n(" .. i .. ")$"))
end

fails("not enough memory", string.rep, "x", 2 ^ 31)
fails("not enough memory", string.rep, "", 1e18, "xx")
fails("string slice too long", string.byte, ("x"):rep(8001), 1, -1)
fails("invalid value", string.char, 256)
fails("string/function/table expected", string.gsub, "a", "a", true)
