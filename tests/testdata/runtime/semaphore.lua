-- ngx.semaphore serves its waiters in order, and loses nothing to a killed one.
local semaphore = require "ngx.semaphore"
local spawn, wait, kill = ngx.thread.spawn, ngx.thread.wait, ngx.thread.kill

local sema, served = semaphore.new(1), {}
assert(sema:wait(0) and sema:count() == 0)
assert(select(2, sema:wait(0)) == "timeout")
assert(select(2, sema:wait(0.001)) == "timeout" and sema:count() == 0)

local function waiter(name)
    assert(sema:wait(600))
    served[#served + 1] = name
end
local first, second, third = spawn(waiter, "a"), spawn(waiter, "b"), spawn(waiter, "c")
assert(sema:count() == -3)
sema:post(2)
assert(#served == 0, "post must not switch threads")
assert(kill(first))
assert(wait(second) and wait(third))
assert(table.concat(served) == "bc" and sema:count() == 0)

-- A timer is another task of the same worker.
ngx.timer.at(0, function() sema:post() end)
assert(sema:wait(600))

assert(not pcall(semaphore.new, -1) and not pcall(sema.post, sema, 0) and not pcall(sema.wait, {}, 1))
print("ok")
