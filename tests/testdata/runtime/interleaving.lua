-- Seeded mixtures of threads, coroutines, kills, errors and exits. Every run must
-- end, and no code may run in a thread that has been killed or a run that has exited.
local sema = require("ngx.semaphore").new()
local thread = ngx.thread
local violations, RUNS = 0, 200
math.randomseed(1)

local function act(run, owner, depth)
    local children = {}
    for _ = 1, 4 do
        local choice = math.random(depth > 0 and 12 or 5)
        local child = children[math.random(#children + 1)]
        if choice == 1 then ngx.sleep(0)
        elseif choice == 2 then coroutine.yield()
        elseif choice == 3 then sema:wait(0.001)
        elseif choice == 4 then sema:post()
        elseif choice == 5 and math.random(8) == 1 then
            run.exited = true
            pcall(ngx.exit, 0)
        elseif choice == 6 then pcall(act, run, owner, depth - 1)
        elseif choice == 7 then
            local co = coroutine.create(act)
            for _ = 1, 2 do coroutine.resume(co, run, owner, depth - 1) end
        elseif choice == 8 and child then thread.wait(child.thread)
        elseif choice == 9 and child then
            child.killed = true
            thread.kill(child.thread)
        elseif choice > 9 then
            child = {}
            child.thread = thread.spawn(function() pcall(act, run, child, depth - 1) end)
            children[#children + 1] = child
        end
        if run.exited or owner.killed then violations = violations + 1 end
    end
    if math.random(6) == 1 then error("planned") end
end

for _ = 1, RUNS do
    assert(ngx.timer.at(0, function() pcall(act, {}, {}, 4) end))
end
repeat ngx.sleep(0.001) until ngx.timer.pending_count() + ngx.timer.running_count() == 0
assert(violations == 0, violations)
assert(sema:count() >= 0, "a waiter was left behind")
print("ok")
