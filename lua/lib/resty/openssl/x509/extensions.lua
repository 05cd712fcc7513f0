-- resty.openssl.x509.extensions: a list of extensions.

local extension = require "resty.openssl.x509.extension"

local _M = require("resty.openssl.internal.stack")("x509.extensions", extension.dup)
local clone = require "table.clone"

function _M:add(value)
    if not extension.istype(value) then
        return nil, "expect a x509.extension instance at #1"
    end
    table.insert(self.ctx, clone(value.ctx))
    return true
end

return _M
