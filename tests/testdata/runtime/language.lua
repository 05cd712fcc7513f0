-- What OpenResty's LuaJIT has beyond Lua 5.1, and what cannot work here.
local proxy = setmetatable({}, {
    __pairs = function() return next, { key = "value" } end,
    __ipairs = function() return ipairs({ "first" }) end,
})
for k, v in pairs(proxy) do assert(k == "key" and v == "value") end
assert(select(2, ipairs(proxy))[1] == "first")
assert(rawlen(proxy) == 0 and rawlen("abc") == 3)
assert(jit.status() == false and jit.version_num == 20100 and tostring(ngx.null) == "userdata: NULL")

-- Runaway recursion is an error, whichever way it nests.
local function viaPcall() assert(pcall(viaPcall)) end
local function viaCoroutine() coroutine.wrap(viaCoroutine)() end
for _, recurse in ipairs({ viaPcall, viaCoroutine }) do
    assert(select(2, pcall(recurse)):find("stack overflow"))
end

-- A coroutine that failed keeps its stack for the debugger.
local co = coroutine.create(function(secret) error(secret) end)
coroutine.resume(co, "x")
assert(debug.traceback(co):find("in function 'error'", 1, true))
assert(select(2, debug.getlocal(co, 1, 1)) == "x")
print("ok")
