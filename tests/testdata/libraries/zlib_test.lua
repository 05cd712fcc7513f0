local check = require "check"
local zlib, ffi_zlib = require "zlib", require "ffi-zlib"

local text = ("some text, "):rep(5000)
for _, bits in ipairs { 15, 9, -15, 31 } do
    local deflate = zlib.deflate(6, bits)
    local first = deflate(text, "sync")
    local packed = first .. deflate("more", "full") .. deflate()
    assert(#packed < #text / 10)
    assert(zlib.inflate(bits)(first) == text)
    -- One byte at a time, with something else behind the stream.
    local inflate, parts = zlib.inflate(bits), {}
    for i = 1, #packed - 1 do
        parts[i] = inflate(packed:sub(i, i))
    end
    local last, ended, read, written = inflate(packed:sub(-1) .. "rest")
    assert(table.concat(parts) .. last == text .. "more")
    check.is("true " .. #packed .. " " .. #text + 4, ended, read, written)
    check.fails("IllegalState", inflate, "x")
end
check.is("hi true 10 2", zlib.inflate()("\120\156\203\200\4\0\1\59\0\210"))
check.fails("InvalidInput", zlib.inflate(), "\120\156\203\200\4\0\1\59\0\211")
check.fails("bad level", zlib.deflate, 10)

for name, want in pairs { crc32 = "3421780262 9", adler32 = "152961502 9" } do
    local head, tail = zlib[name](), zlib[name]()
    head "12"
    head "34"
    tail "56789"
    check.is(want, head(tail))
end

-- lzlib's interface.
check.is("3421780262 152961502", zlib.crc32(zlib.crc32(zlib.crc32(), "1234"), "56789"), zlib.adler32(1, "123456789"))
check.is(text, zlib.decompress(zlib.compress(text, 9, nil, 31), 31))
check.is("nil -2", zlib.compress(text, 10))
check.fails("failed to process zlib stream", zlib.decompress, zlib.compress(text):sub(1, -2))
local file = io.tmpfile()
local writer = zlib.deflate(file, nil, nil, 31)
assert(writer:write("one\r\ntwo", 2, "\n") and writer:flush() and writer:write(text))
writer:close()
check.fails("closed stream", writer.write, writer, "x")
file:seek "set"
local reader = zlib.inflate(file)
check.is("one tw o2", reader:read("*l", 2, "*l"))
check.is(text, reader:read "*a")
check.is("nil nil ", reader:read(), reader:read(0), reader:read "*a")
check.is("a", zlib.inflate((zlib.compress "a\nb")):lines()())
reader = zlib.inflate(zlib.compress(text):sub(1, -2))
check.fails("failed to decompress", reader.read, reader, "*a")

local function through(convert, data, ...)
    local parts = {}
    local ok, message = convert(function(size)
        local piece = data:sub(1, size)
        data = data:sub(size + 1)
        return piece ~= "" and piece or nil
    end, function(piece) parts[#parts + 1] = piece end, ...)
    return ok, message, table.concat(parts)
end
local packed = select(3, through(ffi_zlib.deflateGzip, text, 100, { level = ffi_zlib.zlib.Z_BEST_SPEED }))
check.is("true stream end " .. text, through(ffi_zlib.inflateGzip, packed, 7))
check.is("false INFLATE: Data error, no input bytes ", through(ffi_zlib.inflateGzip, packed:sub(1, 20)))
check.is("false INFLATE: data error ", through(ffi_zlib.inflateGzip, "no archive"))
check.is("false INFLATE: full", ffi_zlib.inflateGzip(function() return packed end, function() return nil, "full" end))

local stream = ffi_zlib.createStream(64)
check.is("false INFLATE: stream error ", through(ffi_zlib.inflate, packed, 64, stream))
check.is("stream error 0", ffi_zlib.zlib_err(ffi_zlib.initDeflate(stream, { level = 10 })),
    ffi_zlib.initDeflate(stream, { windowBits = -15 }))
local bare = select(3, through(ffi_zlib.deflate, text, 64, stream))
check.is("0", ffi_zlib.initInflate(stream, -15))
check.is("true stream end " .. text, through(ffi_zlib.inflate, bare, 64, stream))

math.randomseed(16)
for _ = 1, 200 do
    local at = math.random(#packed)
    local ok, _, got = through(ffi_zlib.inflateGzip,
        packed:sub(1, at - 1) .. string.char(math.random(0, 255)) .. packed:sub(at + 1))
    assert(not ok or got == text)
end
