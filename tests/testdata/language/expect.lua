-- expect(want, source) runs source as the chunk "t". want is its results joined by
-- spaces, or its error. A mismatch is printed.
local function joined(ok, ...)
    local parts = { ... }
    for i = 1, select("#", ...) do
        parts[i] = tostring(parts[i])
    end
    return ok and table.concat(parts, " ") or parts[1]
end

return function(want, source)
    local chunk, got = loadstring(source, "=t")
    if chunk then
        setfenv(chunk, setmetatable({}, { __index = _G }))
        got = joined(pcall(chunk))
    end
    if got ~= want then
        print(("%s\n  got:  %s\n  want: %s"):format(source:sub(1, 300), got, want))
    end
end
