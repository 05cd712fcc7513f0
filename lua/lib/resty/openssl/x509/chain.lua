-- resty.openssl.x509.chain: a list of certificates.

local native = require "resty.openssl.internal.native"
local x509 = require "resty.openssl.x509"

local _M = require("resty.openssl.internal.stack")("x509.chain", x509.dup)

local dup = _M.dup

-- It also takes what ngx.ssl.parse_pem_cert returns.
function _M.dup(ctx)
    return dup(type(ctx) == "cdata" and native.parsed_chain(ctx) or ctx)
end

function _M:add(certificate)
    if not x509.istype(certificate) then
        return nil, "x509.chain:add: expect a x509 instance at #1"
    end
    table.insert(self.ctx, x509.dup(certificate.ctx).ctx)
    return true
end

return _M
