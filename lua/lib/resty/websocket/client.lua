-- The client side of a WebSocket, with lua-resty-websocket's interface.

local endpoint = require "resty.websocket.endpoint"
local protocol = require "resty.websocket.protocol"

local client = endpoint.methods(true)
local class = { __index = client }

local OPTION_TYPES = {
    { "server_name", "string", "SSL server_name" },
    { "headers", "table", "custom headers" },
    { "host", "string", "custom host header" },
    { "key", "string", "custom Sec-WebSocket-Key" },
}

function client.new(_, opts)
    return endpoint.new(class, ngx.socket.tcp(), opts or {})
end

-- Reads ws://host[:port][path] or ws://unix:/socket:[path], and their wss forms.
local function parse_uri(uri)
    local secure, rest = uri:match("^ws(s?)://(.+)$")
    if not rest then
        return nil
    end
    local to = { secure = secure == "s" }
    if rest:find("^unix:") then
        to.host, to.path = rest:match("^(unix:[^:]+):(.*)$")
        to.authority = "unix_sock"
    else
        to.host = rest:match("^%b[]") or rest:match("^[^:/?]+")
        if not to.host then
            return nil
        end
        rest = rest:sub(#to.host + 1)
        local port, path = rest:match("^:(%d+)(.*)$")
        to.port, to.path = tonumber(port) or to.secure and 443 or 80, path or rest
        to.authority = to.host .. ":" .. to.port
    end
    if to.path and not to.path:find("^/") then
        to.path = "/" .. to.path
    end
    return to.host and to
end

local function start_tls(sock, to, opts)
    if opts.client_cert then
        local ok, err = sock:setclientcert(opts.client_cert, opts.client_priv_key)
        if not ok then
            return "failed to set TLS client certificate: " .. err
        end
    end
    local ok, err = sock:sslhandshake(false, opts.server_name or opts.host or to.host, opts.ssl_verify)
    if not ok then
        return "ssl handshake failed: " .. err
    end
end

local function upgrade_request(to, opts)
    local lines = { "GET " .. to.path .. " HTTP/1.1" }
    local function add(name, value)
        lines[#lines + 1] = value and name .. ": " .. value or nil
    end
    add("Upgrade", "websocket")
    add("Host", opts.host or to.authority)
    add("Sec-WebSocket-Key", opts.key or protocol.new_key())
    local protocols = opts.protocols
    add("Sec-WebSocket-Protocol", type(protocols) == "table" and table.concat(protocols, ",") or protocols)
    add("Sec-WebSocket-Version", "13")
    add("Origin", opts.origin)
    add("Connection", "Upgrade")
    for _, line in ipairs(opts.headers or {}) do
        lines[#lines + 1] = line
    end
    return table.concat(lines, "\r\n") .. "\r\n\r\n"
end

-- Returns 1, nil and the head of the server's reply, or nil and an error.
function client:connect(uri, opts)
    local sock, to = self.sock, parse_uri(uri)
    if not sock then
        return nil, "not initialized"
    elseif not to then
        return nil, "bad websocket uri"
    end
    opts = opts or {}
    assert(opts.client_priv_key or not opts.client_cert, "client_priv_key must be provided with client_cert")
    for _, rule in ipairs(OPTION_TYPES) do
        local name, kind, what = unpack(rule)
        if opts[name] ~= nil and type(opts[name]) ~= kind then
            return nil, what .. " must be a " .. kind
        end
    end

    local pooling = { pool = opts.pool, pool_size = opts.pool_size, backlog = opts.backlog }
    local ok, err = sock:connect(to.host, to.port, pooling)
    if not ok then
        return nil, "failed to connect: " .. err
    elseif sock:getreusedtimes() > 0 then
        return 1, nil, "connection reused"
    end
    err = to.secure and start_tls(sock, to, opts)
    if err then
        return nil, err
    end

    ok, err = sock:send(upgrade_request(to, opts))
    if not ok then
        return nil, "failed to send the handshake request: " .. err
    end
    local head, read_err = sock:receiveuntil("\r\n\r\n")()
    if not head then
        return nil, "failed to receive response header: " .. read_err
    elseif not head:find("^%s*HTTP/1%.1%s") then
        return nil, "bad HTTP response status line: " .. head
    end
    return 1, nil, head
end

function client:close()
    if self.fatal then
        return nil, "fatal error already happened"
    elseif not self.sock then
        return nil, "not initialized"
    elseif not self.closed then
        local ok, err = self:send_close()
        if not ok then
            return nil, "failed to send close frame: " .. err
        end
    end
    return self.sock:close()
end

function client:set_keepalive(...)
    if not self.sock then
        return nil, "not initialized"
    end
    return self.sock:setkeepalive(...)
end

return client
