-- Timers: order, arguments, counts and limits.
local done = require("ngx.semaphore").new()

local order = {}
for i = 1, 50 do
    assert(ngx.timer.at(0, function(premature, n, hole, last)
        assert(premature == false and hole == nil and last == "last" and ngx.get_phase() == "timer")
        order[#order + 1] = n
        done:post()
    end, i, nil, "last"))
end
assert(ngx.timer.pending_count() == 50 and #order == 0)
for i = 1, 50 do
    assert(done:wait(600))
    assert(order[i] == i)
end

-- Each run has its own ngx.ctx, and an error does not end the repeats.
local runs = 0
ngx.timer.every(0.001, function()
    assert(ngx.ctx.seen == nil)
    ngx.ctx.seen = true
    runs = runs + 1
    done:post()
    assert(runs > 1)
end)
for _ = 1, 3 do assert(done:wait(600)) end

local function nothing() end
assert(select(2, pcall(ngx.timer.every, 0, nothing)):find("delay cannot be zero"))
assert(select(2, pcall(ngx.timer.at, 0, print)):find("Lua function expected"))
local ok, err
repeat ok, err = ngx.timer.at(600, nothing) until not ok
assert(err == "too many pending timers" and ngx.timer.pending_count() == 1024)
print("ok")
