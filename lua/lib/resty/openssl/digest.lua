-- resty.openssl.digest: hash functions.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"

local _M, wrap = class.new()
class.summing(_M)
require("resty.openssl.internal.params")(_M, "digest", {})

function _M.new(algorithm)
    local sum, name = native.digest(algorithm or "sha1")
    if not sum then
        return nil, "digest.new: " .. name
    end
    local self = wrap(sum)
    self.algo = name
    return self, nil
end

return _M
