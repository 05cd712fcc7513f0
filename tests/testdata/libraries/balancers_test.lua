local check = require "check"
local chash = require "resty.chash"

local function placement(ring)
    local nodes = {}
    for i = 1, 300 do
        nodes[i] = ring:find(i)
    end
    return table.concat(nodes)
end

-- These are the nodes that OpenResty's own module gives.
local known, pages = chash:new { x = 2, y = 1, z = 3 }, {}
for i = 1, 30 do
    pages[i] = known:find("/page/" .. i)
end
check.is("xxzxxzzzyyxyzxzxzzyxzyzzzyzzxz x 46", table.concat(pages), known:find "k")

-- A ring that was changed is the ring that would have been built.
local ring = chash:new { a = 1, b = "3", c = 1 }
ring:delete "a"
ring:incr("d", 2)
ring:decr "b"
ring:set("c", 4)
check.is(placement(chash:new { b = 2, c = 4, d = 2 }), placement(ring))
check.is("nil 2 1280", ring.nodes.a, ring.nodes.b, ring.npoints)
check.is("0", select(2, ring:next(1279)))
ring:reinit {}
check.is("nil", ring:find "key")
check.fails("add up to more than 100000", chash.new, chash, { a = 1e9 })
check.fails("bad weight for node 'a'", chash.new, chash, { a = "heavy" })

for _, name in ipairs { "resty.roundrobin", "resty.swrr" } do
    local balancer = require(name):new { a = 2, b = 4, gone = 1 }
    balancer:reinit { a = 2, b = 4, c = 6, idle = 0 }
    local counts = { a = 0, b = 0, c = 0, idle = 0 }
    for _ = 1, 120 do
        local id = balancer:find()
        counts[id] = counts[id] + 1
    end
    check.is("20 40 60 0", counts.a, counts.b, counts.c, counts.idle)
    balancer:delete "a"
    balancer:decr("b", 9)
    check.is("c c", balancer:find(), balancer:next())
    check.fails("empty nodes", balancer.reinit, balancer, {})
end
