-- resty.openssl.x509.revoked: an entry for a revocation list.

local bn = require "resty.openssl.bn"

local _M, wrap = require("resty.openssl.internal.class").new()

local REASON_CODE, ENUMERATED = "2.5.29.21", 10

function _M.new(serial, time, reason)
    if type(serial) == "number" then
        serial = bn.new(serial)
    end
    if not bn.istype(serial) then
        return nil, "x509.revoked.new: sn should be number or a bn instance"
    elseif type(time) ~= "number" then
        return nil, "x509.revoked.new: expect a number at #2"
    elseif type(reason) ~= "number" or reason < 0 or reason > 127 then
        return nil, "x509.revoked.new: expect a number at #3"
    end
    local code = { id = REASON_CODE, critical = false, value = string.char(ENUMERATED, 1, reason) }
    return wrap({ serial = serial:to_hex(), time = time, extensions = { code } }), nil
end

return _M
