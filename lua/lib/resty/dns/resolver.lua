-- A DNS client on cosockets, with lua-resty-dns's interface. The wire format is
-- in Go, in resty.dns.codec.

local codec = require "resty.dns.codec"

local DEFAULT_PORT, DEFAULT_TIMEOUT_MS, DEFAULT_TRIES = 53, 2000, 5
local MAX_DATAGRAM = 4096
-- How many replies to other queries are passed over before a try counts as failed.
local MAX_STRAYS = 128

local resolver = {
    _VERSION = "0.23",
    TYPE_A = 1, TYPE_NS = 2, TYPE_CNAME = 5, TYPE_SOA = 6, TYPE_PTR = 12,
    TYPE_MX = 15, TYPE_TXT = 16, TYPE_AAAA = 28, TYPE_SRV = 33, TYPE_SPF = 99,
    CLASS_IN = 1,
    SECTION_AN = 1, SECTION_NS = 2, SECTION_AR = 3,
    expand_ipv6_addr = codec.expand_ipv6,
    arpa_str = codec.reverse_name,
}
local class = { __index = resolver }

function resolver.new(_, opts)
    if not opts then
        return nil, "no options table specified"
    elseif not opts.nameservers or #opts.nameservers == 0 then
        return nil, "no nameservers specified"
    end
    local self = setmetatable({
        servers = {},
        socks = {},
        tcp_sock = ngx.socket.tcp(),
        cur = opts.no_random and 1 or math.random(#opts.nameservers),
        retrans = opts.retrans or DEFAULT_TRIES,
        no_recurse = opts.no_recurse,
    }, class)
    for i, given in ipairs(opts.nameservers) do
        local server = type(given) == "table" and { given[1], given[2] or DEFAULT_PORT } or { given, DEFAULT_PORT }
        self.servers[i], self.socks[i] = server, ngx.socket.udp()
        local ok, err = self.socks[i]:setpeername(server[1], server[2])
        if not ok then
            return nil, "failed to set peer name: " .. err
        end
    end
    self:set_timeout(opts.timeout or DEFAULT_TIMEOUT_MS)
    return self
end

function resolver:set_timeout(ms)
    if not self.socks then
        return nil, "not initialized"
    end
    self.tcp_sock:settimeout(ms)
    for _, sock in ipairs(self.socks) do
        sock:settimeout(ms)
    end
end

function resolver:destroy()
    if self.socks then
        self.tcp_sock:close()
        for _, sock in ipairs(self.socks) do
            sock:close()
        end
    end
    self.socks, self.tcp_sock, self.servers, self.cur = nil, nil, nil, nil
end

-- Servers take turns, try by try.
local function next_server(self)
    local i = self.cur
    self.cur = i % #self.servers + 1
    return self.servers[i], self.socks[i]
end

local function failure(what, server, err)
    return nil, ("failed to %s server %s:%s: %s"):format(what, server[1], server[2], err)
end

local function over_tcp(sock, server, query, opts)
    local ok, err = sock:connect(server[1], server[2])
    if not ok then
        return failure("connect to TCP", server, err)
    end
    ok, err = sock:send({ string.char(math.floor(#query / 256), #query % 256), query })
    if not ok then
        return failure("send query to TCP", server, err)
    end
    local length, reply, answers
    length, err = sock:receive(2)
    if not length then
        return failure("receive the reply length field from TCP", server, err)
    end
    reply, err = sock:receive(length:byte(1) * 256 + length:byte(2))
    if not reply then
        return failure("receive the reply message body from TCP", server, err)
    end
    sock:close()
    answers, err = codec.decode(reply, query, opts)
    if not answers then
        return failure("parse the reply from the TCP", server, err)
    end
    return answers
end

local function try(self, query, opts)
    local server, sock = next_server(self)
    local ok, err = sock:send(query)
    if not ok then
        return failure("send request to UDP", server, err)
    end
    for _ = 1, MAX_STRAYS do
        local reply, answers
        reply, err = sock:receive(MAX_DATAGRAM)
        if not reply then
            return failure("receive reply from UDP", server, err)
        end
        answers, err = codec.decode(reply, query, opts)
        if err == "truncated" then
            return over_tcp(self.tcp_sock, server, query, opts)
        elseif err ~= "id mismatch" then
            return answers, err
        end
    end
    return nil, err
end

local function encode(self, name, opts)
    if not self.socks then
        return nil, "not initialized"
    end
    return codec.encode(name, opts and opts.qtype or resolver.TYPE_A, not self.no_recurse, self._id)
end

-- Returns the records, or nil and the last error. If tries is given, it is filled
-- with the error of each failed try, and returned third.
function resolver:query(name, opts, tries)
    local query, err = encode(self, name, opts)
    if not query then
        return nil, err
    end
    local errors = tries or {}
    errors[1] = nil
    for i = 1, self.retrans do
        local answers
        answers, err = try(self, query, opts)
        if answers then
            return answers, nil, tries
        end
        errors[i], errors[i + 1] = err, nil
    end
    return nil, err, tries
end

function resolver:tcp_query(name, opts)
    local query, err = encode(self, name, opts)
    if not query then
        return nil, err
    end
    return over_tcp(self.tcp_sock, (next_server(self)), query, opts)
end

function resolver:reverse_query(address)
    return self:query(self.arpa_str(address), { qtype = resolver.TYPE_PTR })
end

-- Replaces the first run of zero groups with "::".
function resolver.compress_ipv6_addr(address)
    local short = ngx.re.sub(address, "(^|:)0(:0)*(:|$)", "::", "jo")
    return short
end

return resolver
