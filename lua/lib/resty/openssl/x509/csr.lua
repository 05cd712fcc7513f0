-- resty.openssl.x509.csr: a certificate request.

local document = require "resty.openssl.internal.document"
local extensions = require "resty.openssl.x509.extensions"

local _M = document.class({
    name = "x509.csr", kind = "CERTIFICATE REQUEST",
    fields = {
        version = { "version", document.NUMBER },
        subject_name = { "subject", document.NAME },
        pubkey = { "public_key", document.KEY },
    },
    extensions = { subject_alt_name = { "subjectAltName", document.ALTNAMES } },
})

_M.set_subject_alt = _M.set_subject_alt_name -- its name before version 0.6

function _M:get_extensions()
    return extensions.dup(self.ctx.extensions)
end

return _M
