-- What the client and the server side of a WebSocket have in common.

local protocol = require "resty.websocket.protocol"

local recv_frame, send_frame = protocol.recv_frame, protocol.send_frame

local DEFAULT_MAX_PAYLOAD = 65535
local OPCODES = { text = 0x1, binary = 0x2, ping = 0x9, pong = 0xa }
local CLOSE = 0x8

local endpoint = {}

-- Why ws cannot be used, or nil.
local function unusable(ws)
    if ws.fatal then
        return "fatal error already happened"
    elseif not ws.sock then
        return "not initialized yet"
    end
end

-- Returns an object of class on sock, with the options that both sides take.
function endpoint.new(class, sock, opts)
    if opts.timeout then
        sock:settimeout(opts.timeout)
    end
    local limit = opts.max_payload_len or DEFAULT_MAX_PAYLOAD
    return setmetatable({
        sock = sock,
        max_recv_len = opts.max_recv_len or limit,
        max_send_len = opts.max_send_len or limit,
        send_masked = opts.send_masked,
        send_unmasked = opts.send_unmasked,
    }, class)
end

-- Returns a module with the methods of one side. Only a client masks what it
-- sends, and only a server insists on masks.
function endpoint.methods(is_client)
    local methods = { _VERSION = protocol._VERSION }

    function methods:set_timeout(ms)
        if not self.sock then
            return nil, nil, "not initialized yet"
        end
        return self.sock:settimeout(ms)
    end

    function methods:recv_frame()
        local problem = unusable(self)
        if problem then
            return nil, nil, problem
        end
        local data, kind, err = recv_frame(self.sock, self.max_recv_len, not is_client)
        if data == nil and not err:find(": timeout", 1, true) then
            self.fatal = true
        end
        return data, kind, err
    end

    local function send(self, fin, opcode, payload)
        local problem = unusable(self) or self.closed and "already closed"
        if problem then
            return nil, problem
        end
        local masked = self.send_masked
        if is_client then
            masked = not self.send_unmasked
        end
        local bytes, err = send_frame(self.sock, fin, opcode, payload, self.max_send_len, masked)
        if not bytes then
            self.fatal = true
        end
        return bytes, err
    end
    methods.send_frame = send

    for kind, opcode in pairs(OPCODES) do
        methods["send_" .. kind] = function(self, data)
            return send(self, true, opcode, data)
        end
    end

    function methods:send_continue(data)
        return send(self, true, 0x0, data)
    end

    function methods:send_close(code, reason)
        if code and (type(code) ~= "number" or code < 0 or code > 0x7fff) then
            return nil, "bad status code"
        end
        local payload = code and string.char(math.floor(code / 256), code % 256) .. (reason or "")
        local bytes, err = send(self, true, CLOSE, payload)
        self.closed = is_client or nil
        return bytes, err
    end

    return methods
end

return endpoint
