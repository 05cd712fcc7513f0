-- resty.openssl.x509.extension.info_access: where a certificate's issuer and its OCSP service are.

local native = require "resty.openssl.internal.native"
local altname = require "resty.openssl.x509.altname"
local objects = require "resty.openssl.objects"

local _M = require("resty.openssl.internal.stack")("x509.extension.info_access", function(der)
    local method, place = assert(native.parse_access(der))
    return { method, unpack(altname.gn_decode(place)) }
end, true)

function _M:add(nid, kind, value)
    local method = native.identifier(objects.identifier(nid) or "")
    if not method then
        return nil, "invalid NID text " .. tostring(nid)
    end
    local place, err = altname.new():add(kind, value)
    if not place then
        return nil, err
    end
    table.insert(self.ctx, native.sequence({ method, place.ctx[1] }))
    return self
end

return _M
