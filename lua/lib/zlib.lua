-- lua-zlib as LuaRocks builds it: its own functions, and lzlib's interface on top of them.
local core = require "zlib.core"

local zlib = {
    _VERSION = "lua-zlib 1.2", version = core.version, adler32 = core.adler32, crc32 = core.crc32,
    NO_COMPRESSION = 0, BEST_SPEED = 1, BEST_COMPRESSION = 9, DEFAULT_COMPRESSION = -1,
    DEFAULT_STRATEGY = 0, FILTERED = 1, HUFFMAN_ONLY = 2, RLE = 3, FIXED = 4,
    MINIMUM_MEMLEVEL = 1, DEFAULT_MEMLEVEL = 8, MAXIMUM_MEMLEVEL = 9,
    MINIMUM_WINDOWBITS = 8, DEFAULT_WINDOWBITS = 15, MAXIMUM_WINDOWBITS = 15, GZIP_WINDOWBITS = 16, RAW_WINDOWBITS = -1,
}

local STREAM_END, STREAM_ERROR, DATA_ERROR, BUFFER_ERROR = 1, -2, -3, -5
local DETECT_HEADER, PIECE = 32, 8192

function zlib.compress(text, level, _, window)
    local ok, deflate = pcall(core.deflate, level, window)
    if not ok then
        return nil, STREAM_ERROR
    end
    return deflate(text, "finish"), STREAM_END
end

function zlib.decompress(data, window)
    local ok, text, ended = pcall(core.inflate(window or 15), data)
    if not (ok and ended) then
        error("failed to process zlib stream", 0)
    end
    return text
end

-- Returns a function as it is, or an object's method bound to it.
local function callable(target, method)
    return type(target) == "function" and target or function(value) return target[method](target, value) end
end

local function filter_of(stream)
    return stream.filter or error("attempt to use closed stream", 3)
end

local Reader = {}
Reader.__index = Reader

-- Returns the next piece of text, which may be empty, or nil at the end.
local function pull(reader)
    local text = reader.unread
    reader.unread = nil
    if text or reader.ended then
        return text
    end
    local data = reader.source(PIECE)
    if not data or data == "" then
        error("failed to decompress [" .. BUFFER_ERROR .. "]", 0)
    end
    local ok
    ok, text, reader.ended = pcall(reader.filter, data)
    return ok and text or error("failed to decompress [" .. DATA_ERROR .. "]", 0)
end

-- Reads size bytes, or with no size a line. Returns nil if nothing is left.
local function take(reader, size)
    local parts = {}
    for text in pull, reader do
        local last = size or text:find("\n", 1, true)
        if text ~= "" and last and last <= #text then
            reader.unread = text:sub(last + 1)
            text = table.concat(parts) .. text:sub(1, last)
            return size and text or text:sub(1, text:sub(-2) == "\r\n" and -3 or -2)
        end
        parts[#parts + 1], size = text, size and size - #text
    end
    local rest = table.concat(parts)
    return rest ~= "" and rest or nil
end

function Reader:read(format, ...)
    filter_of(self)
    local text
    if type(format) == "number" then
        text = take(self, format)
    elseif format == nil or format:find "^%*l" then
        text = take(self)
    elseif format:find "^%*a" then
        text = take(self, math.huge) or ""
    else
        error("bad argument to 'read' (invalid format)", 2)
    end
    if text and ... then
        return text, self:read(...)
    end
    return text
end

function Reader:lines()
    return function() return self:read() end
end

function Reader:close()
    self.filter = nil
end

local Writer = {}
Writer.__index = Writer

local function push(writer, data, ended)
    writer.ended = ended
    if data ~= "" then
        writer.sink(data)
    end
    return true
end

function Writer:write(...)
    return push(self, filter_of(self)(table.concat { ... }))
end

function Writer:flush(mode)
    return push(self, filter_of(self)("", mode or "sync"))
end

function Writer:close()
    if self.filter and not self.ended then
        self:flush "finish"
    end
    self.filter = nil
end

local function is_lzlib_call(target, dictionary)
    if dictionary then
        error("zlib: preset dictionaries are not supported", 3)
    end
    return target ~= nil and type(target) ~= "number"
end

function zlib.inflate(source, window, dictionary)
    if not is_lzlib_call(source, dictionary) then
        return core.inflate(source)
    end
    window = window or 15
    local at = 1
    return setmetatable({
        filter = core.inflate(window > 0 and window < 16 and window + DETECT_HEADER or window),
        source = type(source) ~= "string" and callable(source, "read") or function(size)
            at = at + size
            return source:sub(at - size, at - 1)
        end,
    }, Reader)
end

function zlib.deflate(sink, level, _, window, _, _, dictionary)
    if type(sink) == "string" or not is_lzlib_call(sink, dictionary) then
        return core.deflate(sink, level) -- a level and a window size
    end
    return setmetatable({ filter = core.deflate(level, window), sink = callable(sink, "write") }, Writer)
end

return zlib
