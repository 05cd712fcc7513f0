-- Any operation of the FFI on any values gives a result or a Lua error, never a Go panic, which pcall
-- does not catch.
local ffi = require "ffi"
local C = ffi.C

ffi.cdef [[
    struct s { int a; struct s *next; union { char text[5]; double d; }; char tail[?]; }; struct unseen;
    struct empty {};
    void *malloc(size_t); void *realloc(void *, size_t); void *memmove(void *, const void *, size_t);
    void *memmem(const void *, size_t, const void *, size_t); char *strncpy(void *, const void *, size_t);
    long strtol(const void *, void *, int); char *inet_ntop(int, const void *, void *, size_t); char *strdup(long);
    int inet_aton(const void *, void *); int gethostname(void *, size_t); int clock_gettime(int, void *);
]]

local seeds = {
    0, 1, 2, 3, 8, 16, -1, 0.5, 2 ^ 31, 2 ^ 63, -2 ^ 63, 0 / 0, 4LL, -1ULL, 2LL ^ 62, true, ngx.null, math.abs,
    {}, { 1 }, { a = 1 }, { { 1, 2 } }, "", "12", "1.2", "a", "next", "text", "tail",
    "void", "void *", "int", "bool", "float", "char *", "char *[2]", "int[?]", "int[0]", "int[]", "short[2][2]",
    "struct s", "struct s *", "struct unseen *", "struct empty[3]", "int (*)(int)", "int (int)",
}
local operations = {
    ffi.new, ffi.new, ffi.cast, ffi.cast, ffi.typeof, ffi.sizeof, ffi.alignof, ffi.offsetof, ffi.istype, ffi.string,
    ffi.copy, ffi.fill, ffi.gc, tostring, tonumber, bit.band, bit.rol, bit.tohex, C.malloc, C.free, C.realloc,
    C.memmove, C.memmem, C.strncpy, C.strtol, C.inet_ntop, C.strdup, C.inet_aton, C.gethostname, C.clock_gettime,
}
for body in ("a[b];a+b;a-b;a/b;a^b;-a;a==b;a<b;#a;a..b;a(b)"):gmatch("[^;]+") do
    table.insert(operations, loadstring("local a, b = ... return " .. body))
end
table.insert(operations, function(a, b, c)
    if type(a) == "cdata" then
        a[b] = c
    end
end)

math.randomseed(1)
local made = { ffi.new("char[16]") }
local function pick(list) return list[math.random(#list)] end
local function operand() return pick(math.random(3) == 1 and made or seeds) end

for _ = 1, tonumber(arg[1]) or 50000 do
    local operands = { operand(), operand(), operand(), operand() }
    local ok, result = pcall(pick(operations), unpack(operands, 1, math.random(4)))
    assert(ok or type(result) == "string")
    -- Integers are not kept: one could ask for a great deal of memory.
    if ok and type(result) == "cdata" and not tonumber(result) then
        made[math.random(math.min(#made + 1, 40))] = result
    end
end
assert(#made == 40)
