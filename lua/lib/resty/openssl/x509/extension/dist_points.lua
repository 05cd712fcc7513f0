-- resty.openssl.x509.extension.dist_points: where a certificate's revocation lists are.

local native = require "resty.openssl.internal.native"
local altname = require "resty.openssl.x509.altname"

return (require("resty.openssl.internal.stack")("x509.extension.dist_points", function(der)
    return altname.dup(assert(native.point_names(der)))
end))
