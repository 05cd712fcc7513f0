-- 64-bit integers: literals, operators and the libraries that take them.
local expect = require "expect"

expect("7LL 7ULL 7ULL 255LL 5LL -1LL", "return 7LL, 7ull, 7LLU, 0xffLL, 0b101LL, 0xffffffffffffffffLL")
expect("t:1: malformed number near '1.5LL'", "return 1.5LL")
expect("t:1: malformed number near '18446744073709551616ULL'", "return 18446744073709551616ULL")
expect("t:1: malformed number near '1lul'", "return 1lul")
expect("cdata 3 number true", "return type(3LL), tonumber(3LL), type(tonumber(3ULL)), not not 0LL")
expect("1152921504606846977LL 18446744073709551615ULL 6LL", "return 2LL ^ 60 + 1, 0ULL - 1, 2.9 * 3LL")
expect("-3LL -1LL 9223372036854775804ULL", "return -7LL / 2, -7LL % 2, -7LL / 2ULL")
expect("-9223372036854775808LL 9223372036854775808ULL", "return 1LL / 0, 1ULL % 0")
expect("-9223372036854775808LL 0LL", "local low = -2LL ^ 63 return low / -1, low % -1")
expect("0LL 1LL -1LL 9223372036854775807LL 1LL", "return 2LL ^ -1, 1LL ^ -2, (-1LL) ^ -3, 0LL ^ -1, 5LL ^ 0")
expect("true true true false true", "return 1LL == 1, 1 == 1ULL, 1LL == 1LL, 1LL ~= 1ULL, 1LL == 1.5")
expect("false false false false false", "local n return 0LL == n, 1LL == '1', '1' == 1LL, 1LL == {}, rawequal(1LL, 1)")
expect("true false true true", "return -1LL < 0, -1LL < 0ULL, 5 <= 5LL, 9007199254740993LL > 2 ^ 53")
expect("nil 2LL", "local t = { [1LL] = 1, 2LL } return t[1LL], t[1]")
expect("false false false", [[
    return pcall(function() return 1LL + "1" end), pcall(function() return 1LL .. "" end), (pcall(math.abs, 1LL))]])
expect("-5 18446744073709551611 00ff 5LL", "return ('%d %u %04x %s'):format(-5LL, -5LL, 255ULL, 5LL)")
expect("3LL", "return loadstring(string.dump(function() return 3LL end))()")

expect("4294967296LL 255ULL -2LL", "return bit.lshift(1LL, 32), bit.band(-1LL, 255, -1ULL), bit.bnot(1LL)")
expect("1099511627777LL 6LL 8", "return bit.bor(1LL, 2 ^ 40), bit.bxor(5, 3LL), bit.lshift(1, 3LL)")
expect("15LL -1LL 2LL", "return bit.rshift(-1LL, 60), bit.arshift(-1LL, 60), bit.lshift(1LL, 65)")
expect("1ULL 9223372036854775808ULL", "return bit.rol(2ULL ^ 63, 1), bit.ror(1ULL, 1)")
expect("72057594037927936LL -1", "return bit.bswap(1LL), bit.tobit(0x1ffffffffLL)")
expect("00000000000000ff FFFFFFFFFF 00000000ffffffff",
    "return bit.tohex(255LL), bit.tohex(-1LL, -10), bit.tohex(-1, 16)")
