local t = require "gateway.test"

describe("the router", function()
    it("sends a request to the service that its host names", function()
        local orders = t.backend { status = 201, body = "created" }
        t.redis:hset("example:routes", "orders", orders.address)

        local response = t.request("/new?fast=1", { method = "PUT", host = "orders.localhost", body = "one tea" })

        assert.are.equal(201, response.status)
        assert.are.equal("created", response.body)
        assert.are.equal("/new?fast=1", orders.requests[1].uri)
        assert.are.equal("one tea", orders.requests[1].body)
    end)

    it("answers 404 for a service that is not registered", function()
        assert.are.equal(404, t.request("/", { host = "nothing.localhost" }).status)
    end)

    it("forgets a route two seconds after it is removed", function()
        assert.are.equal(200, t.request("/").status)
        assert.is_string(ngx.shared.routes:get("demo"))
        t.redis:del("example:routes")
        t.advance(2)
        assert.are.equal(404, t.request("/").status)
    end)

    it("answers 503, and says why, when Redis hangs", function()
        t.drill("freeze-redis")
        assert.are.equal(503, t.request("/").status)
        assert.are.equal(1, #t.log("cannot look up demo: timeout"))
    end)
end)
