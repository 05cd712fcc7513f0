-- ffi.gc, and a metatype's __gc.
local ffi = require "ffi"

ffi.cdef "typedef struct { int id; } resource; void *malloc(size_t); void free(void *);"

local finalized = {}
local function note(object) finalized[#finalized + 1] = object.id end
local resource = ffi.metatype("resource", { __gc = note })
local plain = ffi.typeof "struct { int id; }"

-- A coroutine that has ended leaves no object in a register.
local function expect(want, fn)
    finalized = {}
    coroutine.wrap(fn)()
    for _ = 1, 3 do
        collectgarbage()
    end
    table.sort(finalized)
    local got = table.concat(finalized, " ")
    assert(got == want, ("got %q, want %q"):format(got, want))
end

local held
expect("1 2", function() resource(1) ffi.new("resource", 2) held = resource(3) end)
expect("3", function() assert(held.id == 3) held = nil end)
expect("4", function() ffi.gc(plain(4), note) end)
expect("", function() ffi.gc(resource(5), nil) ffi.gc(ffi.gc(plain(6), note), nil) end)
expect("7", function() ffi.gc(ffi.gc(ffi.gc(plain(7), error), nil), note) end)
expect("-8", function() ffi.gc(resource(8), function(object) note { id = -object.id } end) end)
-- Pointers and arrays do not get the struct's finalizer.
expect("", function() ffi.cast("resource *", ffi.new("resource[1]", { { 9 } })) end)
expect("10", function()
    local p = ffi.gc(ffi.cast("resource *", ffi.C.malloc(4)), function(object) note(object) ffi.C.free(object) end)
    p.id = 10
end)
-- A finalizer that refers to its object keeps it.
expect("", function()
    local object = plain(11)
    ffi.gc(object, function() return object and note { id = 11 } end)
end)

assert(not pcall(ffi.gc, 1LL, note) and not pcall(ffi.gc, {}, note) and not pcall(ffi.gc, plain, note))
