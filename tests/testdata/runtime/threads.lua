-- Light threads: the order they run in, waiting, killing and failing.
local spawn, wait, kill = ngx.thread.spawn, ngx.thread.wait, ngx.thread.kill

local order = {}
local function note(step) order[#order + 1] = step end

-- A thread runs until its first wait; sleepers wake in the order they are due.
local function sleeper(name)
    note(name)
    ngx.sleep(0.001)
    note(name:upper())
    return name, 2
end
local a, b = spawn(sleeper, "a"), spawn(sleeper, "b")
note("-")
assert(coroutine.status(a) == "running")
assert(select("#", wait(b)) == 3)
assert(table.concat(order) == "ab-AB", table.concat(order))
assert(coroutine.status(a) == "zombie")
assert(select(2, wait(a)) == "a")
assert(select(2, wait(a)) == "already waited or killed")

-- wait returns the first of several to end, and kill ends the rest at once.
local slow = spawn(function() pcall(ngx.sleep, 600); note("survived") end)
assert(select(2, wait(slow, spawn(function() ngx.sleep(0); return "fast" end))) == "fast")
assert(kill(slow) and coroutine.status(slow) == "dead" and order[#order] ~= "survived")
assert(select(2, kill(slow)) == "already waited or killed")
assert(select(2, kill(coroutine.create(note))) == "not user thread")

-- An error ends only its own thread.
local ok, err = wait(spawn(function() ngx.sleep(0); error({ code = 7 }) end))
assert(ok == false and err.code == 7)

-- Only the parent may wait.
local child = spawn(function() ngx.sleep(0) end)
err = select(2, wait(spawn(function() wait(child) end)))
assert(err:find("only the parent coroutine can wait on the thread", 1, true), err)

-- A wait inside a coroutine, a metamethod and a pcall is no yield to the resumer.
local lazy = setmetatable({}, { __index = function(_, key) ngx.sleep(0); return coroutine.yield(key) end })
local co = coroutine.wrap(function() return select(2, pcall(function() return lazy.question end)) end)
assert(co() == "question" and co("answer") == "answer")

print("ok")
