-- resty.hmac: the interface of lua-resty-hmac.

local native = require "resty.openssl.internal.native"
local to_hex = require("resty.string").to_hex

local _M = {
    _VERSION = "0.06",
    ALGOS = { MD5 = "MD5", SHA1 = "SHA1", SHA256 = "SHA256", SHA384 = "SHA384", SHA512 = "SHA512" },
}
local meta = { __index = _M }

function _M:new(key, algorithm)
    local sum = native.mac("HMAC", key, nil, algorithm or "MD5")
    return sum and setmetatable({ _ctx = sum }, meta)
end

function _M:update(text)
    return self._ctx:update(text)
end

function _M:final(last, as_hex)
    local sum = self._ctx:final(last)
    return as_hex == true and to_hex(sum) or sum
end

function _M:reset()
    return self._ctx:reset()
end

return _M
