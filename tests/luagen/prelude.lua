-- What generated programs may use. Each gets a fresh table of globals over lib.
local lib = setmetatable({}, { __index = _G })
local seen, saved, fuel

local function show(v)
    if type(v) == "string" then
        return "'" .. v .. "'"
    elseif type(v) ~= "table" then
        return type(v) == "function" and "function" or tostring(v)
    end
    local parts = {}
    for key, value in next, v do
        if type(key) ~= "table" then
            parts[#parts + 1] = show(key) .. "=" .. show(value)
        end
    end
    table.sort(parts)
    return "{" .. table.concat(parts, ",") .. "}"
end

local function out(...)
    local values, n = { ... }, select("#", ...)
    fuel = fuel - 1
    if fuel > 0 then
        for i = 1, n do
            seen[#seen + 1] = show(values[i])
        end
        seen[#seen + 1] = ";"
    end
end
lib.out = out

function lib.result(ok, ...)
    if not ok and type((...)) == "string" then
        seen[#seen + 1] = "<<" .. ... .. ">>"
    else
        out(ok, ...)
    end
end

function lib.handler(err) out(type(err)) return err end
function lib.id(v) return v end
function lib.pass(...) return ... end
function lib.cut(s) return (s:sub(1, 24)) end
function lib.small(n) return n == n and n > 0 and n < 4 and n or 1 end
function lib.method(self, n) return self.n + n end

function lib.numbers(n)
    if n == 3 then return 10, 20, 30 elseif n == 2 then return 10, 20 end
end

function lib.upto(limit)
    return function(state, i)
        i = (i or 0) + 1
        if i <= limit then return i, state end
    end
end

function lib.yields(n)
    coroutine.yield(1, n)
    coroutine.yield(2)
end

function lib.save(f) saved[#saved + 1] = f end

-- Calls the saved closures, which may have outlived their scope, once each.
function lib.saved(...)
    local functions = saved
    saved = {}
    for i = 1, math.min(#functions, 6) do
        lib.result(pcall(functions[i], ...))
    end
end

lib.yielding = setmetatable({}, { __index = function(_, key) return (coroutine.yield(key)) end })

local meta = {}
function lib.object(n) return setmetatable({ value = n }, meta) end

local function valueOf(v) return type(v) == "table" and rawget(v, "value") or v end

local function traced(event, fn)
    meta[event] = function(...)
        out(event, ...)
        return (fn(...))
    end
end
for i, event in ipairs({ "__add", "__mul", "__mod", "__unm", "__index", "__newindex", "__call" }) do
    traced(event, function() return i end)
end
traced("__concat", function() return "joined" end)
traced("__eq", function(a, b) return valueOf(a) == valueOf(b) and 1 or nil end)
traced("__lt", function(a, b) return valueOf(a) < valueOf(b) end)

lib.callable = setmetatable({}, { __call = function(_, ...) return select("#", ...) end })

function lib.fill(t, count, value)
    for i = 1, count do rawset(t, "k" .. i, value) end
end

-- Returns tables whose keys came in different ways and orders, classes for them, and 0.
function lib.samples(n)
    local grown, computed, large = {}, {}, { a = 5 }
    grown.b, grown.a = 3, 4
    computed[("A"):lower()], computed[("C"):lower()] = 6, 7
    lib.fill(large, 20, 8)
    local tables = { { a = 1, b = 2 }, grown, computed, large, { 1, 2, c = 3 }, {} }
    local classes = { { get = lib.id, d = 9 }, { c = 10, get = lib.numbers }, {} }
    for i, class in ipairs(classes) do
        class.__index = class
        setmetatable(tables[(n + i) % #tables + 1], class)
    end
    for _ = 1, n % #tables do table.insert(tables, table.remove(tables, 1)) end
    return tables, classes, 0
end

local replaced = {}
function lib.replace(t, key, value)
    replaced[#replaced + 1] = { t, key, rawget(t, key) }
    rawset(t, key, value)
end

function lib.restore()
    for i = #replaced, 1, -1 do
        rawset(replaced[i][1], replaced[i][2], replaced[i][3])
        replaced[i] = nil
    end
end

lib.proxy = newproxy(true)
getmetatable(lib.proxy).__len = function() return 42 end

function run(seed, source) -- luacheck: globals run
    seen, saved, fuel = { seed }, {}, 400
    local program = assert(loadstring(source, "=p"))
    setfenv(program, setmetatable({}, { __index = lib }))
    lib.result(pcall(program, 1, nil, "three"))
    lib.restore()
    lib.saved(2)
    print(table.concat(seen, " "))
end
