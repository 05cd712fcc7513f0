-- What string.dump gave in release a43fdf8 still loads, and dumps the same again.
local chunk = "\27GW1\"=chunk\"clocal a, b = ... return a + b, 'caf\\195\\169'"
local method = "\27GW1\"@app.lua\"flocal base,step\n\n\n function f:f(n,\n    ...)\n  local sum = 0\n"
    .. "  for i = 1, n do sum = sum + i * self.by end\n"
    .. "  return sum, select(\"#\", ...), base, step\nend"
local failing = "\27GW1\"@app.lua\"f\n\n\n\n\n\n\n\n\n function f()\n  error(\"from the dump\")\nend"

local function joined(...)
    local parts = { ... }
    for i = 1, select("#", ...) do parts[i] = tostring(parts[i]) end
    return table.concat(parts, " ")
end

-- Often enough to be compiled on the way.
local add, scale, fail = assert(loadstring(chunk)), assert(loadstring(method)), assert(loadstring(failing))
for _ = 1, 50 do
    assert(joined(add(1, 2)) == "3 caf\195\169")
    assert(joined(scale({ by = 2 }, 3, nil, nil)) == "12 2 nil nil")
    assert(joined(pcall(fail)) == "false app.lua:11: from the dump")
end
assert(string.dump(add) == chunk and string.dump(scale) == method and string.dump(fail) == failing)
