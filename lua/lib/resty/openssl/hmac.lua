-- resty.openssl.hmac: HMAC with any digest.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"

local _M, wrap = class.new()
class.summing(_M)

function _M.new(key, algorithm)
    local sum = native.mac("HMAC", key, nil, algorithm or "sha1")
    if not sum then
        return nil, 'hmac.new: invalid digest type "' .. algorithm .. '"'
    end
    return wrap(sum), nil
end

return _M
