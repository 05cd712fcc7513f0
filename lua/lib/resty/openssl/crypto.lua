-- resty.openssl.crypto: comparison in constant time.

local native = require "resty.openssl.internal.native"

local _M = {}

-- Returns 0 if the first bytes are equal.
function _M.memcmp(a, b, length)
    if type(length) ~= "number" or length < 1 then
        return nil, "crypto:memcmp arg 'len' must be a number > 0"
    elseif type(a) ~= "string" or type(b) ~= "string" then
        return nil, "crypto:memcmp only strings and cdata types are supported"
    end
    return math.min(#a, #b) >= length and native.equal(a:sub(1, length), b:sub(1, length)) and 0 or 1
end

return _M
