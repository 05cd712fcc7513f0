-- openssl.hmac: luaossl's HMAC. As there, a failure raises an error.

local native = require "resty.openssl.internal.native"

return require("resty.openssl.internal.luaossl")(function(key, algorithm)
    return native.mac("HMAC", key, nil, algorithm or "sha1")
end)
