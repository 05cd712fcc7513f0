-- resty.core.base: the helpers that libraries borrow from lua-resty-core. The API that
-- it would bind through the FFI is built in.
local ffi = require "ffi"

local base = {
    version = "0.1.25",
    new_tab = require "table.new",
    clear_tab = require "table.clear",

    FFI_OK = 0,
    FFI_ERROR = -1,
    FFI_AGAIN = -2,
    FFI_BUSY = -3,
    FFI_DONE = -4,
    FFI_DECLINED = -5,
    FFI_ABORT = -6,
    FFI_NO_REQ_CTX = -100,
    FFI_BAD_CONTEXT = -101,
}

function base.allows_subsystem(...)
    for _, name in ipairs { ... } do
        if name == ngx.config.subsystem then
            return
        end
    end
    error("unsupported subsystem: " .. ngx.config.subsystem, 2)
end

-- Libraries ask this to learn whether there is a request. Its ngx.ctx stands for it.
function base.get_request()
    if ngx.get_phase() ~= "init" then
        return ngx.ctx
    end
end

-- As luaL_ref: tab[0] heads a chain of the slots that the caller has freed.
function base.ref_in_table(tab, value)
    if value == nil then
        return -1
    end
    local slot = tab[0]
    if slot and slot ~= 0 then
        tab[0] = tab[slot]
    else
        slot = #tab + 1
    end
    tab[slot] = value
    return slot
end

local string_buf_size = 4096

function base.get_string_buf_size()
    return string_buf_size
end

function base.set_string_buf_size(size)
    if size > 0 then
        string_buf_size = math.ceil(size)
    end
end

local string_buf, size_ptr, errmsg_ptr

-- A request that fits gets the worker's one scratch buffer, unless it insists on its own.
function base.get_string_buf(size, must_alloc)
    if must_alloc or size > string_buf_size then
        return ffi.new("char[?]", size)
    end
    if not string_buf or ffi.sizeof(string_buf) ~= string_buf_size then
        string_buf = ffi.new("char[?]", string_buf_size)
    end
    return string_buf
end

function base.get_size_ptr()
    size_ptr = size_ptr or ffi.new("size_t[1]")
    return size_ptr
end

function base.get_errmsg_ptr()
    errmsg_ptr = errmsg_ptr or ffi.new("char *[1]")
    return errmsg_ptr
end

return base
