-- resty.openssl.x509.store: the certificates and revocation lists that others are verified against.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local chain = require "resty.openssl.x509.chain"
local crl = require "resty.openssl.x509.crl"
local x509 = require "resty.openssl.x509"
local bor = require("bit").bor

local _M, wrap = class.new()

_M.verify_flags = {}
for name, flag in pairs({
    CB_ISSUER_CHECK = 0, USE_CHECK_TIME = 0x2, CRL_CHECK = 0x4, CRL_CHECK_ALL = 0x8, IGNORE_CRITICAL = 0x10,
    X509_STRICT = 0x20, ALLOW_PROXY_CERTS = 0x40, POLICY_CHECK = 0x80, EXPLICIT_POLICY = 0x100, INHIBIT_ANY = 0x200,
    INHIBIT_MAP = 0x400, NOTIFY_POLICY = 0x800, EXTENDED_CRL_SUPPORT = 0x1000, USE_DELTAS = 0x2000,
    CHECK_SS_SIGNATURE = 0x4000, TRUSTED_FIRST = 0x8000, SUITEB_128_LOS_ONLY = 0x10000, SUITEB_192_LOS = 0x20000,
    SUITEB_128_LOS = 0x30000, PARTIAL_CHAIN = 0x80000, NO_ALT_CHAINS = 0x100000, NO_CHECK_TIME = 0x200000,
}) do
    _M.verify_flags["X509_V_FLAG_" .. name] = flag
end

local CRL_CHECK = _M.verify_flags.X509_V_FLAG_CRL_CHECK
local PURPOSE_OF_METHOD = {
    default = "", ssl_client = "sslclient", ssl_server = "sslserver", smime_sign = "smimesign", pkcs7 = "smimesign",
}

function _M.new()
    return wrap(native.store()), nil
end

function _M:use_default()
    return class.outcome("x509.store:use_default", self.ctx:use_default())
end

for _, method in ipairs({ "load_file", "load_directory", "set_purpose" }) do
    _M[method] = function(self, text)
        if type(text) ~= "string" then
            return false, "x509.store:" .. method .. ": expect a string at #1"
        end
        return class.outcome("x509.store:" .. method, self.ctx[method](self.ctx, text))
    end
end

function _M:add(item, skip_set_flags)
    if not x509.istype(item) and not crl.istype(item) then
        return false, "x509.store:add: expect an x509 or crl instance at #1"
    end
    local pem, err = item:to_PEM()
    if not pem then
        return false, "x509.store:add: " .. err
    elseif crl.istype(item) and not skip_set_flags then
        self:set_flags(CRL_CHECK)
    end
    return class.outcome("x509.store:add", self.ctx:add(pem))
end

function _M:set_depth(depth)
    if not tonumber(depth) then
        return nil, "x509.store:set_depth: expect a number at #1"
    end
    return self.ctx:set_depth(tonumber(depth))
end

function _M:set_flags(...)
    return self.ctx:set_flags(bor(0, ...))
end

-- A certificate that cannot be written out stays in the list as empty, and fails the verification.
local function append_der(list, certificates)
    for _, certificate in certificates:each() do
        list[#list + 1] = certificate:tostring("DER") or ""
    end
    return list
end

function _M:verify(certificate, untrusted, return_chain, _, method, flags)
    if not x509.istype(certificate) then
        return nil, "x509.store:verify: expect a x509 instance at #1"
    elseif untrusted and not chain.istype(untrusted) then
        return nil, "x509.store:verify: expect a x509.chain instance at #1"
    elseif method and not PURPOSE_OF_METHOD[method] then
        return nil, 'x509.store:verify: invalid verify_method "' .. method .. '"'
    end
    local sent = append_der({ certificate:tostring("DER") or "" }, untrusted or chain.new())
    local path, err = self.ctx:verify(sent, PURPOSE_OF_METHOD[method or "default"], flags or 0)
    if not path then
        return nil, err
    elseif not return_chain then
        return true, nil
    end
    local verified = chain.new()
    for _, der in ipairs(path) do
        verified:add(assert(x509.new(der, "DER")))
    end
    return verified, nil
end

function _M:check_revocation(verified)
    if not chain.istype(verified) then
        return nil, "x509.store:check_revocation: expect a x509.chain instance at #1"
    end
    local ok, err = self.ctx:check_revocation(append_der({}, verified))
    return ok, err
end

return _M
