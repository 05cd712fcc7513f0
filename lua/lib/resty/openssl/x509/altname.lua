-- resty.openssl.x509.altname: a list of alternative names, each kept as DER.

local native = require "resty.openssl.internal.native"
local name = require "resty.openssl.x509.name"

local function decode(der)
    local kind, value = assert(native.parse_general_name(der))
    return { kind, kind == "DirName" and name.dup({ der = value }) or value }
end

local _M, meta = require("resty.openssl.internal.stack")("x509.altname", decode, true)

_M.gn_decode = decode

function _M:add(kind, value)
    if type(kind) ~= "string" then
        return nil, "x509.altname:gn_set: expect a string at #1"
    elseif type(value) ~= "string" then
        return nil, "x509.altname:gn_set: except a string at #2"
    end
    local der, err = native.general_name(kind, value)
    if not der then
        return nil, "x509.altname:gn_set: " .. err
    end
    table.insert(self.ctx, der)
    return self
end

function _M:all()
    local by_kind = {}
    for kind, value in self:each() do
        by_kind[kind] = value
    end
    return by_kind
end

function _M:tostring()
    local parts = {}
    for kind, value in self:each() do
        parts[#parts + 1] = kind .. "=" .. tostring(value)
    end
    table.sort(parts)
    return table.concat(parts, "/")
end

meta.__tostring = _M.tostring

return _M
