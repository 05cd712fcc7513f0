-- resty.openssl.x509: a certificate.

local native = require "resty.openssl.internal.native"
local document = require "resty.openssl.internal.document"
local digest = require "resty.openssl.digest"
local dist_points = require "resty.openssl.x509.extension.dist_points"
local info_access = require "resty.openssl.x509.extension.info_access"

local NID_OCSP = 178

local CONSTRAINTS = {
    expects = "table",
    is = function(value) return type(value) == "table" end,
    store = function(given)
        local lower = {}
        for key, value in pairs(given) do
            lower[key:lower()] = value
        end
        return native.constraints(not not lower.ca, tonumber(lower.pathlen) or -1)
    end,
    read = function(der, key)
        local ca, length = native.parse_constraints(der)
        if ca == nil then
            return nil, length
        end
        local both = { ca = ca, pathlen = math.max(length, 0) }
        if type(key) == "string" then
            return both[key:lower()]
        end
        return both
    end,
}

local _M = document.class({
    name = "x509", kind = "CERTIFICATE",
    fields = {
        version = { "version", document.NUMBER },
        serial_number = { "serial", document.SERIAL },
        not_before = { "not_before", document.NUMBER },
        not_after = { "not_after", document.NUMBER },
        subject_name = { "subject", document.NAME },
        issuer_name = { "issuer", document.NAME },
        pubkey = { "public_key", document.KEY },
    },
    extensions = {
        subject_alt_name = { "subjectAltName", document.ALTNAMES },
        issuer_alt_name = { "issuerAltName", document.ALTNAMES },
        basic_constraints = { "basicConstraints", CONSTRAINTS },
        info_access = { "authorityInfoAccess", document.list(info_access, "x509.extension.info_access") },
        crl_distribution_points = { "crlDistributionPoints", document.list(dist_points, "x509.extension.dist_points") },
    },
})

function _M:get_lifetime()
    return self.ctx.not_before, self.ctx.not_after, nil
end

function _M:set_lifetime(not_before, not_after)
    local ok, err = self:set_not_before(not_before or self.ctx.not_before)
    if not ok then
        return false, err
    end
    return self:set_not_after(not_after or self.ctx.not_after)
end

local function hash(algorithm, data, err)
    local sum
    if data then
        sum, err = digest.new(algorithm)
    end
    if not sum then
        return nil, "x509:digest: " .. err
    end
    return sum:final(data)
end

function _M:digest(algorithm)
    return hash(algorithm, self:tostring("DER"))
end

function _M:pubkey_digest(algorithm)
    return hash(algorithm, native.key_bits(self.ctx.public_key or ""))
end

function _M:get_ocsp_url(all)
    local urls, access = {}, self:get_info_access() or info_access.new()
    for method, kind, place in access:each() do
        if method == NID_OCSP and kind == "URI" then
            urls[#urls + 1] = place
        end
    end
    return all and urls[1] and urls or urls[1]
end

function _M:get_crl_url(all)
    local points, err = self:get_crl_distribution_points()
    if not points then
        return nil, err
    end
    local urls = {}
    for _, names in points:each() do
        for kind, place in names:each() do
            if kind == "URI" then
                urls[#urls + 1] = place
            end
        end
    end
    return all and urls or urls[1]
end

return _M
