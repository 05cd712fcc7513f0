-- resty.openssl.x509.crl: a certificate revocation list.

local document = require "resty.openssl.internal.document"
local bn = require "resty.openssl.bn"
local revoked = require "resty.openssl.x509.revoked"

local _M, meta = document.class({
    name = "x509.crl", kind = "X509 CRL",
    fields = {
        version = { "version", document.NUMBER },
        issuer_name = { "issuer", document.NAME },
        last_update = { "not_before", document.NUMBER },
        next_update = { "not_after", document.NUMBER },
    },
})

function _M:add_revoked(entry)
    if not revoked.istype(entry) then
        return false, "x509.crl:add_revoked: expect a revoked instance at #1"
    end
    self.ctx.der = nil
    table.insert(self.ctx.revoked, entry.ctx)
    return true
end

function _M:index(key)
    local position = tonumber(key)
    if not position then
        return _M[key]
    end
    local entry = self.ctx.revoked[position]
    return entry and { serial_number = entry.serial, revocation_date = entry.time }
end

function _M:get_by_serial(serial)
    if type(serial) == "string" then
        serial = bn.from_hex(serial)
    end
    if not bn.istype(serial) then
        return nil, "x509.crl:get_by_serial: expect a bn instance at #1"
    end
    local wanted = serial:to_hex()
    for position, entry in ipairs(self.ctx.revoked) do
        if entry.serial == wanted then
            return self:index(position)
        end
    end
    return nil
end

function _M:count()
    return #self.ctx.revoked
end

function _M:each()
    return function(_, position)
        local entry = self:index(position + 1)
        return entry and position + 1, entry
    end, nil, 0
end

function _M:all()
    local entries = {}
    for position, entry in self:each() do
        entries[position] = entry
    end
    return entries
end

meta.__index, meta.__len, meta.__pairs, meta.__ipairs = _M.index, _M.count, _M.each, _M.each

return _M
