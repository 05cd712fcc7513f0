-- Compares, copies and shows values for assertions and spies.
local getmetatable = debug.getmetatable
local concat, sort, format, gsub, rep = table.concat, table.sort, string.format, string.gsub, string.rep

local MAX_DEPTH = 12

local values = {}

-- The metatable of what luassert.match returns.
values.Matcher = {
    __call = function(matcher, value) return matcher.test(value) end,
    __tostring = function(matcher) return "<match " .. matcher.name .. ">" end,
}

-- The metatable of spies, which luassert.spy completes.
values.Spy = { __tostring = function() return "<spy>" end }

local function is_opaque(value)
    return getmetatable(value) == values.Matcher or getmetatable(value) == values.Spy
end

function values.pack(...)
    return { n = select("#", ...), ... }
end

function values.metamethod(value, name)
    local metatable = getmetatable(value)
    return metatable and rawget(metatable, name)
end

function values.callable(value)
    return type(value) == "function" or values.metamethod(value, "__call") ~= nil
end

local function same(a, b, open, nested)
    if type(a) ~= "table" or type(b) ~= "table" then
        return type(a) == type(b) and a == b
    elseif nested and values.metamethod(a, "__eq") and getmetatable(a) == getmetatable(b) then
        return a == b
    end
    open[a] = open[a] or {}
    if rawequal(a, b) or open[a][b] then
        return true
    end
    open[a][b] = true
    for key, value in next, a do
        if not same(value, b[key], open, true) then
            return false
        end
    end
    for key in next, b do
        if a[key] == nil then
            return false
        end
    end
    return true
end

-- Tables are the same if their contents are. As in luassert, only tables inside them are asked for __eq.
function values.same(a, b)
    return same(a, b, {})
end

function values.copy(value, copies)
    if type(value) ~= "table" or is_opaque(value) then
        return value
    end
    copies = copies or {}
    if not copies[value] then
        local copy = {}
        copies[value] = copy
        for key, item in next, value do
            copy[key] = values.copy(item, copies)
        end
        setmetatable(copy, getmetatable(value))
    end
    return copies[value]
end

local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t", ['"'] = '\\"', ["\\"] = "\\\\" }

local function escape(c)
    return ESCAPES[c] or format("\\%03d", c:byte())
end

local function before(a, b)
    if type(a) ~= type(b) then
        return type(a) < type(b)
    elseif type(a) == "number" then
        return a < b
    end
    return tostring(a) < tostring(b)
end

local function show(value, depth, open)
    if type(value) == "string" then
        return '"' .. gsub(value, '[%c"\\]', escape) .. '"'
    elseif type(value) == "number" and tonumber(tostring(value)) ~= value then
        return format("%.17g", value)
    elseif type(value) ~= "table" or is_opaque(value) then
        return tostring(value)
    elseif next(value) == nil then
        return "{}"
    elseif open[value] or depth == MAX_DEPTH then
        return "{...}"
    end
    local keys, lines = {}, { "{" }
    for key in next, value do
        keys[#keys + 1] = key
    end
    sort(keys, before)
    open[value] = true
    for i, key in ipairs(keys) do
        local label = ""
        if type(key) == "string" and key:find("^[%a_][%w_]*$") then
            label = key .. " = "
        elseif key ~= i then
            label = "[" .. show(key, MAX_DEPTH, open) .. "] = "
        end
        lines[i + 1] = rep("  ", depth + 1) .. label .. show(rawget(value, key), depth + 1, open) .. ","
    end
    open[value] = nil
    return concat(lines, "\n") .. "\n" .. rep("  ", depth) .. "}"
end

-- Returns a value as Lua would write it, with one entry of a table to a line.
function values.show(value)
    return show(value, 0, {})
end

-- Shows a packed list on one line.
function values.show_list(list)
    local shown = {}
    for i = 1, list.n do
        shown[i] = gsub(gsub(values.show(list[i]), ",\n *}", " }"), "\n *", " ")
    end
    return "(" .. concat(shown, ", ") .. ")"
end

return values
