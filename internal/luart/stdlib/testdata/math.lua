-- luacheck: read globals is fails
is("0.79420629243124", math.random())
for n = -22, 22 do
    is("true", math.log10("1.0e" .. n) == n)
end
for n = -60, 60 do
    is("true", math.log(math.ldexp(1, n), 2) == n)
end
is("-inf nan inf 1", math.log(0), math.log(-1), math.huge, math.log(math.exp(1)))
is("1024 0.5 0.78539816339745", math.pow(2, 10), math.sin(math.pi / 6), math.atan2(1, 1))
fails("number expected, got no value", math.max)
