-- The FFI's types, conversions and operators.
local check = require "expect"
local ffi = require "ffi"

ffi.cdef [[
    typedef struct { int x, y; } point;  /* a comment */
    struct node { struct node *next; const char *name; uint8_t flags[3]; double weight; };
    typedef union { uint32_t whole; uint8_t bytes[4]; float real; } word;
    struct __attribute__((packed)) header { uint8_t kind; uint32_t length; };
    struct tagged { char tag; union { short small; int64_t large; }; point corner; };
    struct message { int length; char text[?]; };
    struct unseen;
    enum { RED, GREEN = 1 << 3, BLUE };
    static const int WIDTH = (BLUE + 1) * sizeof(short);
    typedef void (*handler)(int, const char *);  // another
]]

local function expect(want, source) check(want, "local ffi = require 'ffi' " .. source) end

local function refuse(want, source)
    expect("true",
    ("local _, err = pcall(function() %s end) return tostring(err):find(%q, 1, true) ~= nil or err"):format(source,
    want))
end

expect("8 32 4 5 24 8", [[local s = ffi.sizeof
    return s "point", s "struct node", s "word", s "struct header", s "struct tagged", s "handler"]])
expect("24 1 8 8 nil", [[local o = ffi.offsetof
    return o("struct node", "weight"), o("struct header", "length"), o("struct tagged", "large"),
    ffi.alignof "struct node",
        (o("point", "z"))]])
expect("nil nil 12 7 20 24", [[local s = ffi.sizeof
    return s "void", s "struct unseen", s("int[?]", 3), s(ffi.new("struct message", 3)), s "char[WIDTH]",
    s "int[2][3]"]])
expect("0 8 9 20", "return ffi.C.RED, ffi.C.GREEN, ffi.C.BLUE, ffi.C.WIDTH")
expect("ctype<const char *> ctype<int (*)[2]> ctype<unsigned char [?]> ctype<struct node *[4]>", [[local t = ffi.typeof
    return t "char const*", t "int (*)[2]", t "uint8_t[?]", t("$ *[$]", t "struct node", 4)]])
expect("true false true", "return ffi.abi 'le', ffi.abi 'win', ffi.os == jit.os and ffi.arch == jit.arch")

expect("7 7 1 0 5 5 5", [[local a, b, c, d = ffi.new("int[3]", 7), ffi.new("int[3]", 1, 2), ffi.new("int[3]", { 5 }),
    ffi.new("int[?]", 3, { 5 }) return a[0], a[2], b[0], b[2], c[0], c[2], d[0] ]])
expect("1 2 0 4 5 6", [[local a, b, c = ffi.new("point", 1, 2), ffi.new("point", { y = 4 }), ffi.new("point[1]", { { 5,
    6 } })
    return a.x, a.y, b.x, b.y, c[0].x, c[0].y]])
expect("abc ab 0", [[local s = ffi.new("char[8]", "abc") return ffi.string(s), ffi.string(ffi.new("char[2]", "abc"),
    2), s[7] ]])
expect("1 -1 255 4294967295 3 -1LL 18446744073709551615ULL true", [[
    local function through(t, v) return ffi.new(t .. "[1]", v)[0] end
    return through("uint8_t", 257), through("int8_t", 255), through("uint8_t", -1), through("uint32_t", -1),
    through("int", 3.9),
        through("long", -1), through("size_t", -1LL), through("bool", 2)]])
expect("4 1 1065353216", [[local w = ffi.new("word", 0x01020304) local a, b = w.bytes[0], w.bytes[3] w.real = 1
    return a, b, w.whole]])
expect("5LL 5 6LL true 255", [[local n = ffi.new("int", 5)
    return ffi.new("int64_t", 5), tonumber(n), n + 1, n == 5, tonumber(ffi.cast("uint8_t", -1))]])
expect("9 1 1", [[local t = ffi.new("struct tagged") local corner = t.corner corner.x = 9
    local copy = ffi.new("point", t.corner) local before = t.corner.x t.corner = { 1, 2 } return copy.x, t.corner.x,
    before - 8]])

expect("3 2 2 true true false", [[local a = ffi.new("int[4]", 1, 2, 3, 4) local p = a + 2
    return p[0], p[-1], p - a, a < p, 1 + a == p - 1, p == nil]])
expect("true true cdata<void *>: NULL cdata", [[local p = ffi.new("void *") return p == nil, nil == p, p, type(p)]])
expect("b true name", [[local a, b = ffi.new("struct node"), ffi.new("struct node")
    a.next, b.name, a.name = b, "b", "name" local c = ffi.new("struct node", a)
    return ffi.string(c.next.name), a.next.next == nil, ffi.string(a.name)]])
expect("98 0 25185 bc", [[local p = ffi.cast("const uint8_t *", "abc") return p[1], p[3], ffi.cast("uint16_t *", p)[0],
    ffi.string(p + 1)]])
expect("4ULL 16LL", [[local a = ffi.new("int[2]")
    return ffi.cast("uintptr_t", a + 1) - ffi.cast("uintptr_t", a), ffi.cast("intptr_t", ffi.cast("void *", 16))]])
expect("hello he--o", [[local b = ffi.new("char[6]") ffi.copy(b, "hello") local first = ffi.string(b) ffi.fill(b + 2,
    2, 45)
    return first, ffi.string(b, 5)]])
expect("true true false true true", [[local p = ffi.new("point")
    return ffi.istype("point", p), ffi.istype("point", ffi.cast("point *", p)), ffi.istype("point", 1),
    ffi.istype("int64_t", 1LL),
        ffi.gc(p, nil) == p]])
expect("4 (4) 4 true 8", [[local T T = ffi.metatype("struct { int n; }", {
        __index = { twice = function(self) return 2 * self.n end }, __add = function(a, b) return T(a.n + b) end,
        __tostring = function(self) return "(" .. self.n .. ")" end, __len = function(self) return self.n end,
        __eq = function(a, b) return a.n == b end })
    local sum = T(1) + 3 return sum.n, sum, #sum, sum == 4, sum:twice()]])

refuse("has no member named 'z'", "return ffi.new('point').z")
refuse("too many initializers", "ffi.new('int[2]', 1, 2, 3)")
refuse("cannot convert 'string' to 'int'", "ffi.new('int[1]')[0] = 'x'")
refuse("cannot convert 'string' to 'char *'", "ffi.new('char *', 'x')")
refuse("cannot convert 'int [1]' to 'short *'", "ffi.new('short *', ffi.new('int[1]'))")
refuse("attempt to write to constant location", "ffi.new('const int[1]')[0] = 1")
refuse("size of C type is unknown or too large", "ffi.new('char[?]', -1)")
refuse("size of C type is unknown or too large", "ffi.new('struct unseen')")
refuse("undeclared or implicit tag 'never'", "ffi.typeof('struct never')")
refuse("attempt to redefine 'node'", "ffi.cdef 'struct node { int n; };'")
refuse("declaration specifier expected near 'nothing_t'", "ffi.new('nothing_t')")
refuse("missing declaration for symbol 'undeclared'", "return ffi.C.undeclared")
