-- lua-resty-memcached: a client for memcached's text protocol, on cosockets.
local _M = { _VERSION = "0.17" }
local metatable = { __index = _M }

function _M.new(_, options)
    local transform = options and options.key_transform or { ngx.escape_uri, ngx.unescape_uri }
    if not (transform[1] and transform[2]) then
        return nil, "expecting key_transform = { escape, unescape } table"
    end
    local sock, err = ngx.socket.tcp()
    if not sock then
        return nil, err
    end
    return setmetatable({ sock = sock, escape_key = transform[1], unescape_key = transform[2] }, metatable)
end

for name, method in pairs {
    connect = "connect", sslhandshake = "sslhandshake", close = "close",
    set_keepalive = "setkeepalive", get_reused_times = "getreusedtimes",
} do
    _M[name] = function(self, ...)
        if not self.sock then
            return nil, "not initialized"
        end
        return self.sock[method](self.sock, ...)
    end
end

function _M:set_timeouts(connect, send, read)
    if not self.sock then
        return nil, "not initialized"
    end
    self.sock:settimeouts(connect, send, read)
    return 1
end

function _M:set_timeout(timeout)
    return self:set_timeouts(timeout, timeout, timeout)
end

-- A reply that came late would be taken for the next one's, so a timeout ends the connection.
local function receive(self, size)
    local data, err = self.sock:receive(size or "*l")
    if err == "timeout" then
        self.sock:close()
    end
    return data, err
end

-- A reply is a function that reads one, and the place of an error among its results.
local function reply(read, error_at)
    return { read = read, error_at = error_at or 2 }
end

-- One line, which convert turns into the result, or into nil if it is an error.
local function line_reply(convert)
    return reply(function(self)
        local line, err = receive(self)
        local result = line and convert(line)
        if not result then
            return nil, line or err
        end
        return result
    end)
end

local function word_reply(word, other)
    return line_reply(function(line) return (line == word or line == other) and 1 end)
end

-- Reads items up to END. Returns { data, flags, cas } by key, and the last one.
local function read_items(self)
    local items, last = {}, nil
    while true do
        local line, err = receive(self)
        if line == "END" then
            return items, last
        end
        local key, flags, size, cas = (line or ""):match "^VALUE (%S+) (%d+) (%d+) ?(%d*)$"
        if not key then
            return nil, line or err
        end
        local data
        data, err = receive(self, tonumber(size) + 2)
        if not data then
            return nil, err
        end
        last = { data:sub(1, -3), flags, cas ~= "" and cas or nil }
        items[self.unescape_key(key)] = last
    end
end

local function item_reply(fields)
    return reply(function(self)
        local items, last = read_items(self)
        if items and last then
            return unpack(last, 1, fields)
        end
        return unpack({ [fields + 1] = last }, 1, fields + 1)
    end, fields + 1)
end

local ITEMS = reply(function(self)
    local items, err = read_items(self)
    if not items then
        return nil, err
    end
    return items
end)

local STATS = reply(function(self)
    local lines = {}
    while true do
        local line, err = receive(self)
        if line == "END" then
            return lines
        elseif not line or line:find("ERROR", 1, true) then
            return nil, line or err
        end
        lines[#lines + 1] = line
    end
end)

local STORED, DELETED, OK = word_reply "STORED", word_reply "DELETED", word_reply "OK"
local TOUCHED = word_reply("TOUCHED", "STORED")
local COUNT = line_reply(function(line) return line:match "^%d+$" end)
local VERSION = line_reply(function(line) return line:match "^VERSION (.+)$" end)
local NOTHING = reply(function() return 1 end)

-- Sends a command and reads its reply, or queues both in a pipeline.
local function run(self, expected, words, data)
    local request = table.concat(words, " ") .. (data and "\r\n" .. data .. "\r\n" or "\r\n")
    local pipeline = self.pipeline
    if pipeline then
        table.insert(pipeline.requests, request)
        table.insert(pipeline.replies, expected)
        return 1
    end
    local sent, err = nil, "not initialized"
    if self.sock then
        sent, err = self.sock:send(request)
    end
    if not sent then
        return unpack({ [expected.error_at] = err }, 1, expected.error_at)
    end
    return expected.read(self)
end

for command, one in pairs { get = item_reply(2), gets = item_reply(3) } do
    _M[command] = function(self, keys)
        if type(keys) ~= "table" then
            return run(self, one, { command, (self.escape_key(keys)) })
        elseif #keys == 0 then
            return {}, nil
        end
        local words = { command }
        for i, key in ipairs(keys) do
            words[i + 1] = self.escape_key(key)
        end
        return run(self, ITEMS, words)
    end
end

local function flatten(value)
    if type(value) ~= "table" then
        return value .. ""
    end
    local parts = {}
    for i, part in ipairs(value) do
        parts[i] = flatten(part)
    end
    return table.concat(parts)
end

local function store(self, command, key, value, expiry, flags, cas)
    value = flatten(value)
    return run(self, STORED, { command, self.escape_key(key), flags or 0, expiry or 0, #value, cas }, value)
end

for _, command in ipairs { "set", "add", "replace", "append", "prepend" } do
    _M[command] = function(self, key, value, expiry, flags)
        return store(self, command, key, value, expiry, flags)
    end
end

function _M:cas(key, value, cas, expiry, flags)
    return store(self, "cas", key, value, expiry, flags, cas)
end

for command, expected in pairs { incr = COUNT, decr = COUNT, touch = TOUCHED } do
    _M[command] = function(self, key, number)
        return run(self, expected, { command, self.escape_key(key), number })
    end
end

function _M:delete(key)
    return run(self, DELETED, { "delete", (self.escape_key(key)) })
end

for command, expected in pairs { flush_all = OK, verbosity = OK, stats = STATS, version = VERSION, quit = NOTHING } do
    _M[command] = function(self, argument)
        return run(self, expected, { command, argument })
    end
end

function _M:init_pipeline(size)
    if self.pipeline then
        return "already init pipeline"
    elseif size and type(size) ~= "number" then
        return "bad n arg: number expected, but got " .. type(size)
    end
    self.pipeline = { requests = {}, replies = {} }
    return nil
end

function _M:cancel_pipeline()
    self.pipeline = nil
end

function _M:commit_pipeline()
    local pipeline = self.pipeline
    self.pipeline = nil
    if not pipeline then
        return nil, "no pipeline"
    elseif #pipeline.replies == 0 then
        return nil, "no more cmds"
    end
    local sent, err = self.sock:send(pipeline.requests)
    if not sent then
        return nil, err
    end
    local results = {}
    for i, expected in ipairs(pipeline.replies) do
        results[i] = { expected.read(self) }
    end
    return results, nil
end

return _M
