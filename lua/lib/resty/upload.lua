-- lua-resty-upload: reads a multipart/form-data body piece by piece, from the request's socket.
local _M = { _VERSION = "0.11" }
local metatable = { __index = _M }

-- Each of these returns what _M.read does, and sets self.step to the one that goes on.
local read_header, read_body

local function keep(self, data)
    if self.preserving and data then
        ngx.req.append_body(data)
    end
end

local function stop_keeping(self)
    if self.preserving then
        self.preserving = false
        ngx.req.finish_body()
    end
end

-- Returns a function that gives up to size bytes before the delimiter, and then nil once.
local function reader(self, delimiter)
    local read = assert(self.sock:receiveuntil(delimiter))
    return function(size)
        local data, err = read(size)
        keep(self, data or not err and delimiter)
        return data, err
    end
end

local function receive(self, size)
    local data, err, partial = self.sock:receive(size)
    keep(self, data or partial)
    return data, err
end

local function read_line(self)
    local line, err = self.until_line_end(self.line_size)
    if not line then
        return nil, err
    end
    local excess
    excess, err = self.until_line_end(1)
    if excess then
        return nil, "line too long: " .. line .. excess .. "..."
    end
    return not err and line, err
end

local function read_end()
    return "eof", nil
end

local function read_epilogue(self)
    local data, err
    repeat
        data, err = receive(self, self.size)
    until not data
    if err ~= "closed" then
        return nil, nil, err
    end
    stop_keeping(self)
    self.step = read_end
    return "part_end"
end

function read_body(self)
    local data, err = self.until_boundary(self.size)
    if data then
        return "body", data
    elseif err then
        return nil, nil, err
    end
    local after = receive(self, 2)
    if after == "--" then
        return read_epilogue(self)
    elseif after ~= "\r\n" then
        after, err = read_line(self)
        if not after then
            return nil, nil, err
        end
    end
    self.step = read_header
    return "part_end"
end

function read_header(self)
    local line, err = read_line(self)
    if not line then
        return nil, nil, err
    elseif line == "" then
        self.step = read_body
        return read_body(self)
    end
    local name, value = line:match "([^: \t]+)%s*:%s*(.+)"
    return "header", name and { name, value, line } or line
end

local function read_preamble(self)
    local until_first = reader(self, "--" .. self.boundary)
    repeat until not until_first(self.size)
    local rest, err = read_line(self)
    if not rest then
        return nil, nil, err
    end
    self.until_boundary, self.step = reader(self, "\r\n--" .. self.boundary), read_header
    return read_header(self)
end

function _M.new(_, chunk_size, max_line_size, preserve_body)
    local content_type = ngx.var.content_type or ""
    local boundary = content_type:match ';%s*boundary="([^"]+)"' or content_type:match ';%s*boundary=([^",;]+)'
    if not boundary then
        return nil, "no boundary defined in Content-Type"
    end
    local sock, err = ngx.req.socket()
    if not sock then
        return nil, err
    end
    if preserve_body then
        ngx.req.init_body(chunk_size)
    end
    local self = setmetatable({
        sock = sock, boundary = boundary, size = chunk_size or 4096, line_size = max_line_size or 512,
        preserving = preserve_body, step = read_preamble,
    }, metatable)
    self.until_line_end = reader(self, "\r\n")
    return self
end

function _M:set_timeout(timeout)
    return self.sock:settimeout(timeout)
end

function _M:read()
    local kind, value, err = self:step()
    if kind then
        return kind, value
    elseif err ~= "timeout" then
        stop_keeping(self)
    end
    return nil, nil, err
end

return _M
