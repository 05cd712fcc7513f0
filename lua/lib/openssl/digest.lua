-- openssl.digest: luaossl's hash functions. As there, a failure raises an error.

local native = require "resty.openssl.internal.native"

return require("resty.openssl.internal.luaossl")(function(algorithm)
    return native.digest(algorithm or "sha1")
end)
