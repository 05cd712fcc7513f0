-- Where the FFI differs from LuaJIT's: it checks every access, and calls no machine code.
local ffi = require "ffi"
local C = ffi.C

ffi.cdef [[
    void *malloc(size_t); size_t strlen(const char *); void *memset(void *, int, size_t); int absent(void);
    int ngx_hextoi(const u_char *, size_t); int ngx_atoi(const u_char *, size_t);
    u_char *ngx_hex_dump(u_char *, const u_char *, size_t); double htons(double); int ntohl(void);
]]

local function refuse(want, fn, ...)
    local ok, err = pcall(fn, ...)
    assert(not ok and err:find(want, 1, true), tostring(err))
end

local four = ffi.new("char[4]", 65)
for _, index in ipairs { 4, -1, 2 ^ 53, 2LL ^ 62, 0 / 0 } do
    refuse("out of bounds", function() return four[index] end)
    refuse("out of bounds", function() ffi.cast("int64_t *", four)[index] = 1 end)
end
refuse("out of bounds", ffi.string, four)
refuse("out of bounds", ffi.string, four, 5)
refuse("out of bounds", ffi.string, four, -1)
refuse("out of bounds", ffi.copy, four, "four")
refuse("out of bounds", ffi.fill, four + 1, 4)
refuse("out of bounds", C.strlen, four)
refuse("out of bounds", C.memset, four, 0, -1)
refuse("NULL pointer", ffi.string, nil, 1)
refuse("Lua string", function() ffi.cast("char *", "text")[0] = 1 end)
refuse("too large", ffi.new, "int[?]", 2 ^ 29)

-- An address is not a pointer, whichever way it is made into one.
refuse("made from a number", ffi.string, ffi.cast("char *", ffi.cast("uintptr_t", four)), 1)
local slot = ffi.new("char *[1]", { four })
ffi.cast("uintptr_t *", slot)[0] = ffi.cast("uintptr_t", four + 1)
refuse("made from a number", ffi.string, slot[0], 1)

local heap = C.malloc(1)
C.free(heap)
refuse("freed", ffi.string, heap, 1)
refuse("freed", C.free, heap)
refuse("malloc did not return", C.free, four)

refuse("absent is not available", function() return C.absent end)
refuse("does not fit", function() return C.htons end)
refuse("does not fit", function() return C.ntohl end)
refuse("cannot load the C library 'z'", ffi.load, "z")
refuse("callbacks are not supported", ffi.cast, "void (*)(void)", print)
refuse("bit fields are not supported", ffi.cdef, "struct bits { int a: 1; };")
assert(ffi.load("rt") == C)

local hex = require("resty.core.base").get_string_buf(4)
assert(C.ngx_hex_dump(hex, "\1\255", 2) - hex == 4 and ffi.string(hex, 4) == "01ff")
assert(C.ngx_hextoi("fF", 2) == 255 and C.ngx_atoi("123", 2) == 12 and C.ngx_atoi("-1", 2) == -1)

-- A library that probes takes its fallback, unless all that it declares is there.
assert(not pcall(require, "ffi"))
for name, declaration in pairs { lacking = "int lacking(void);", whole = "int getpid(void);",
    unprobed = "int unused(void);" } do
    package.preload[name] = function() ffi.cdef(declaration) end
end
package.preload.outer = function() require "lacking" end
refuse("lacking is not available", require, "outer")
refuse("lacking is not available", function() require "lacking" end)
assert(pcall(require, "whole"))
require "unprobed"

-- A block that is left to free lasts as long as any pointer into it.
local inside = coroutine.wrap(function() return ffi.cast("char *", ffi.gc(C.malloc(2), C.free)) + 1 end)()
collectgarbage()
collectgarbage()
assert(inside[0] == 0)
