-- resty.openssl.rand: random bytes, which are always fit for keys.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"

local _M = {}

function _M.bytes(length)
    if type(length) ~= "number" then
        return nil, "rand.bytes: expect a number at #1"
    end
    return class.result("rand.bytes", native.random(length))
end

return _M
