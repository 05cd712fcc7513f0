-- `gateway test` runs this. Each test has a gateway, a Redis and a clock of its own.
local t = require "gateway.test"

local function is_registered()
    return t.redis:zcard("example:heartbeats") == 1 and t.redis:hlen("example:registry") == 1
end

describe("the heartbeat", function()
    before_each(function()
        t.eventually(is_registered)
    end)

    it("finds an empty Redis", function()
        t.drill("move-redis-empty")
        t.advance(1)
        t.eventually(is_registered)
    end)

    it("goes on while DNS is down", function()
        t.drill("fail-dns")
        t.redis:del("example:heartbeats")
        t.advance(10)
        t.eventually(is_registered)
    end)

    it("is shown at /registry", function()
        local _, row = next(t.request("/registry"):json())
        assert.is_number(row.last_beat)
    end)
end)
