-- resty.openssl.ssl: the certificates that the other end of a TLS connection sent.

local peer = require "resty.openssl.internal.peer"
local chain = require "resty.openssl.x509.chain"

local _M, wrap = require("resty.openssl.internal.class").new()

local function connection(where, sent, is_client)
    if not sent then
        return nil, where .. ": the connection does not use TLS"
    end
    return wrap({ sent = sent, is_client = is_client }), nil
end

function _M.from_socket(socket)
    return connection("ssl.from_socket", peer.of_socket(socket), false)
end

function _M.from_request()
    return connection("ssl.from_request", peer.of_request(), true)
end

function _M:get_peer_certificate()
    return chain.dup(self.ctx.sent)[1]
end

-- As in OpenSSL, a client's chain does not begin with its own certificate.
function _M:get_peer_cert_chain()
    local certificates = chain.dup(self.ctx.sent)
    if certificates:count() == 0 then
        return nil
    elseif self.ctx.is_client then
        table.remove(certificates.ctx, 1)
    end
    return certificates
end

return _M
