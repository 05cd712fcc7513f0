-- The server side of a WebSocket, with lua-resty-websocket's interface.

local endpoint = require "resty.websocket.endpoint"

-- RFC 6455, section 1.3.
local KEY_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

local server = endpoint.methods(false)
local class = { __index = server }

-- Returns the client's key and subprotocols, or nil, nil and what is wrong.
local function read_handshake()
    local headers = ngx.req.get_headers()
    local function first(name)
        local value = headers[name]
        return type(value) == "table" and value[1] or value
    end
    local function bad(name, detail)
        return nil, nil, ('bad "%s" request header%s'):format(name, detail or "")
    end

    if ngx.req.http_version() ~= 1.1 then
        return nil, nil, "bad http version"
    elseif (first("upgrade") or ""):lower() ~= "websocket" then
        return bad("upgrade", ": " .. tostring(first("upgrade")))
    elseif not (first("connection") or ""):lower():find("upgrade", 1, true) then
        return bad("connection")
    elseif not first("sec-websocket-key") then
        return bad("sec-websocket-key")
    elseif first("sec-websocket-version") ~= "13" then
        return bad("sec-websocket-version")
    end
    return first("sec-websocket-key"), first("sec-websocket-protocol")
end

function server.new(_, opts)
    if ngx.headers_sent then
        return nil, "response header already sent"
    end
    ngx.req.read_body()
    local key, protocols, problem = read_handshake()
    if problem then
        return nil, problem
    end

    ngx.status = 101
    if protocols then
        ngx.header["Sec-WebSocket-Protocol"] = protocols
    end
    ngx.header["Upgrade"] = "websocket"
    ngx.header["Sec-WebSocket-Accept"] = ngx.encode_base64(ngx.sha1_bin(key .. KEY_SUFFIX))
    ngx.header["Content-Type"] = nil
    local ok, err = ngx.send_headers()
    if not ok then
        return nil, "failed to send response header: " .. (err or "unknown")
    end
    ok, err = ngx.flush(true)
    if not ok then
        return nil, "failed to flush response header: " .. (err or "unknown")
    end

    local sock, refusal = ngx.req.socket(true)
    if not sock then
        return nil, refusal
    end
    return endpoint.new(class, sock, opts or {})
end

return server
