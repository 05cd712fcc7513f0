local is = require("check").is
local Lock = require "resty.lock"

is("nil dictionary not found", Lock:new("none"))
local first, impatient = Lock:new("store", { exptime = 1000 }), Lock:new("store", { timeout = 0.003 })
is("0 nil locked", first:lock("k"), first:lock("other"))
is("nil timeout", impatient:lock("k"))
is("nil unlocked", impatient:unlock())
is("true true", first:expire(2000), ngx.shared.store:ttl("k") > 1000)

local waiter = ngx.thread.spawn(function()
    local second = Lock:new("store", { timeout = 30 })
    return second:lock("k") > 0, second:unlock()
end)
is("1", first:unlock())
is("true true 1", ngx.thread.wait(waiter))

-- The lock of a handler that failed is freed once it is collected.
ngx.timer.at(0, function()
    Lock:new("store", { exptime = 1000 }):lock("dropped")
    ngx.shared.store:set("taken", true)
end)
local deadline = ngx.now() + 20
repeat
    ngx.sleep(0.005)
    collectgarbage()
    assert(ngx.now() < deadline, "the lock was never freed")
until ngx.shared.store:get("taken") and not ngx.shared.store:get("dropped")
