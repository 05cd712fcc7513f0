-- resty.openssl.pkcs12: a key with its certificates, in one encrypted file.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local pkey = require "resty.openssl.pkey"
local x509 = require "resty.openssl.x509"

local _M = {}

function _M.encode(data, passphrase)
    if not pkey.istype(data.key) then
        return nil, "pkcs12.encode: expect key to be a pkey instance"
    elseif not x509.istype(data.cert) then
        return nil, "pkcs12.encode: expect cert to be a x509 instance"
    end
    local ok, err = data.cert:check_private_key(data.key)
    if not ok then
        return nil, "pkcs12.encode: key doesn't match cert: " .. err
    end
    local chain = {}
    for position, certificate in ipairs({ data.cert, unpack(data.cacerts or {}) }) do
        if not x509.istype(certificate) then
            return nil, "pkcs12.encode: expect cacerts to hold x509 instances"
        end
        chain[position] = certificate:tostring("DER") or ""
    end
    return class.result("pkcs12.encode", native.pack(data.key.ctx, chain, passphrase or ""))
end

function _M.decode(file, passphrase)
    local key, chain = native.unpack(file, passphrase or "")
    if not key then
        return nil, "pkcs12.decode: " .. chain
    end
    for position, der in ipairs(chain) do
        chain[position] = assert(x509.new(der, "DER"))
    end
    local certificate = table.remove(chain, 1)
    return { key = pkey.new(key), cert = certificate, cacerts = chain[1] and chain }
end

return _M
