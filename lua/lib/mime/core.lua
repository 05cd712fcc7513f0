-- The C part of LuaSocket's mime module: filters that take their input in chunks.
local core = { _VERSION = "MIME 1.0.3" }

local CRLF, SOFT_BREAK = "\r\n", "=\r\n"

-- Makes a filter from convert(text, final, option), which returns its output and the text that
-- has to wait for more. Without a second chunk, the first is the last.
local function filter(convert)
    return function(held, chunk, option)
        if held == nil then
            return nil, nil
        elseif chunk ~= nil then
            return convert(held .. chunk, false, option)
        end
        local output = convert(tostring(held), true, option)
        return output ~= "" and output or nil, nil
    end
end

core.b64 = filter(function(text, final)
    local whole = final and #text or #text - #text % 3
    return ngx.encode_base64(text:sub(1, whole)), text:sub(whole + 1)
end)

core.unb64 = filter(function(text)
    text = text:gsub("[^%w+/=]", "")
    local whole = #text - #text % 4
    local output = text:sub(1, whole):gsub("[^=]+=*", function(run)
        return ngx.decode_base64(run) or ""
    end)
    return output, text:sub(whole + 1)
end)

local function quote(char)
    return ("=%02X"):format(char:byte())
end

core.qp = filter(function(text, final, marker)
    -- What these are depends on whether a line break follows.
    local tail = text:sub(-2)
    local held = tail ~= CRLF and (tail:match "[ \t].?$" or tail:match "\r$") or ""
    local lines = {}
    for line, ending in (text:sub(1, #text - #held):gsub(CRLF, "\r\n\0") .. "\r\n\1"):gmatch "(.-)\r\n(.)" do
        line = line:gsub("[^\t -<>-~]", quote)
        lines[#lines + 1] = ending == "\0" and line:gsub("[ \t]$", quote) or line
    end
    local output = table.concat(lines, marker or CRLF)
    if final and held ~= "" then
        return output .. held:gsub("[^!-<>-~]", quote) .. SOFT_BREAK
    end
    return output, held
end)

core.unqp = filter(function(text)
    local parts, at = {}, 1
    while at <= #text do
        local token = text:match("^[\t -<>-~]+", at) or text:match("^=..", at) or text:match("^\r.", at)
            or text:match("^[^=\r]", at)
        if not token then
            break
        end
        if token:find "^=%x%x" then
            parts[#parts + 1] = string.char(tonumber(token:sub(2), 16))
        elseif token == CRLF or token ~= SOFT_BREAK and token:find "^[\t -~]" then
            parts[#parts + 1] = token
        end
        at = at + #token
    end
    return table.concat(parts), text:sub(at)
end)

-- Makes a filter that breaks a line once no more than room(char) columns are left.
local function wrapper(line_break, room)
    return function(left, text, length)
        length = length or 76
        if text == nil then
            return left < length and line_break or nil, length
        end
        local output = text:gsub("\r", ""):gsub(".", function(char)
            if char == "\n" then
                left = length
                return CRLF
            elseif left <= room(char) then
                left = length - 1
                return line_break .. char
            end
            left = left - 1
        end)
        return output, left
    end
end

core.wrp = wrapper(CRLF, function() return 0 end)
core.qpwrp = wrapper(SOFT_BREAK, function(char) return char == "=" and 3 or 1 end)

-- The state is the byte that began a line break, if the last chunk ended with one.
function core.eol(state, text, marker)
    if text == nil then
        return nil, 0
    end
    local pending = state ~= 0 and string.char(state) or ""
    local output = text:gsub("([^\r\n]*)([\r\n]?)", function(line, char)
        if line ~= "" or char ~= "" and pending == "" then
            pending = char
            return char ~= "" and line .. (marker or CRLF) or line
        elseif char ~= "" then
            local repeated = char == pending
            pending = ""
            return repeated and (marker or CRLF) or ""
        end
    end)
    return output, pending:byte() or 0
end

-- Doubles a dot that begins a line. The state is how much of a line break came last.
function core.dot(state, text)
    if text == nil then
        return nil, 2
    end
    text = CRLF:sub(1, state) .. text
    return text:gsub("\r\n%.", "%0."):sub(state + 1), text:sub(-2) == CRLF and 2 or text:sub(-1) == "\r" and 1 or 0
end

return core
