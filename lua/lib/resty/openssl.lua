-- resty.openssl: the root of lua-resty-openssl's interface, on Go's cryptography.

local native = require "resty.openssl.internal.native"

local _M = { _VERSION = "1.7.0" }

local MODULES = [[
    bn cipher digest hmac kdf mac objects pkcs12 pkey rand ssl version x509 x509.altname x509.chain x509.crl x509.csr
    x509.extension x509.extensions x509.name x509.revoked x509.store
]]

function _M.load_modules()
    for name in MODULES:gmatch("%S+") do
        _M[name:match("[^.]+$")] = require("resty.openssl." .. name)
    end
    _M.bignum = _M.bn
end

function _M.get_fips_mode()
    return false
end

function _M.set_fips_mode(enable)
    if enable then
        return false, "openssl.set_fips_mode: there is no FIPS provider"
    end
    return true
end

function _M.get_fips_version_text()
    return false, "FIPS mode is not enabled"
end

for _, kind in ipairs({ "cipher", "digest", "mac", "kdf" }) do
    _M["list_" .. kind .. "_algorithms"] = function(hide_provider)
        local names = native.algorithms(kind)
        for position, name in ipairs(names) do
            names[position] = name:upper() .. (hide_provider and "" or " @ default")
        end
        table.sort(names)
        return names
    end
end

return _M
