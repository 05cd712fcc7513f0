local t = require "gateway.test"

local state = ngx.shared.state

describe("a request", function()
    it("has a method, headers, a query and a body", function()
        local response = t.request("/echo/../echo?a=%20", {
            method = "PUT", host = "shop.example", headers = { ["X-Sent"] = "1" }, query = { b = "x y" }, body = "\0z",
        })
        assert.equal("http PUT shop.example/echo/../echo?a=%20&b=x%20y \0z", response.body)
        assert.equal("1", response.headers["X-Seen"])
        assert.equal('http POST 127.0.0.1/echo {"a":1}', t.request { path = "/echo", json = { a = 1 } }.body)
        assert.error(function() t.request("/", { header = {} }) end, 'unknown option "header"')
    end)

    it("reaches each listener by its port in the configuration", function()
        assert.matches("^https GET a.example/", t.request("/echo", { port = 443, host = "a.example" }).body)
        assert.matches("^http GET", t.request("/self").body)
        assert.matches("^http GET", t.request("/unix").body)
        assert.not_equal(7000, t.port(7000))
        local socket = ngx.socket.tcp()
        assert(socket:connect("127.0.0.1", 7000))
        assert.equal("hello from the stream", socket:receive())
    end)
end)

describe("the network", function()
    local function dial(host, port)
        return t.request("/dial", { query = { host = host, port = port } }).body
    end

    it("has no names but those that are given", function()
        assert.matches("Host not found", dial("unlisted.example", 80))
        assert.equal("connected", dial("cache.internal", 1234))
        assert.is_nil((require("socket").dns.toip("unlisted.example")))
    end)

    it("refuses a backend that has no stub", function()
        assert.equal(502, t.request("/accounts").status)
        assert.equal(1, #t.log("Connection refused"))
    end)

    it("leads Redis's usual address to the embedded one", function()
        local red = require("resty.redis"):new()
        assert(red:connect("127.0.0.1", 6379))
        assert.equal("hello", red:get("greeting"))
    end)
end)

describe("a stub backend", function()
    local shared = t.backend("orders.internal", "shared")

    for i = 1, 2 do
        it("that is made outside the tests starts each afresh " .. i, function()
            assert.equal("shared", t.request("/dynamic").body)
            assert.equal(1, #shared.requests)
            shared.reply = { drop = true }
            assert.equal(502, t.request("/dynamic").status)
        end)
    end

    it("stands in for an upstream, and records what it got", function()
        local accounts = t.backend("accounts.internal:8000", function(request)
            return { status = 202, headers = { ["X-Id"] = request.query.id }, json = request:json() }
        end)
        local response = t.request("/accounts?id=7", { json = { name = "Ada" }, headers = { ["X-Tag"] = { 1, 2 } } })
        assert.same({ 202, "7", { name = "Ada" } }, { response.status, response.headers["x-id"], response:json() })
        local seen = accounts.requests[1]
        assert.same({ "POST", "/accounts", { "1", "2" } }, { seen.method, seen.path, seen.headers["X-Tag"] })
        accounts:close()
        assert.equal(502, t.request("/accounts").status)
    end)

    it("speaks TLS", function()
        t.backend("vault.internal", { tls = true, body = "secret" })
        assert.equal("secret", t.request("/secure").body)
    end)
end)

describe("the clock", function()
    it("runs each timer and sleeper that falls due", function()
        local before = tonumber(t.request("/now").body)
        t.advance(630)
        assert.equal(10, state:get("ticks"))
        assert.equal(1, #t.log("woke up"))
        assert.near(before + 630, tonumber(t.request("/now").body), 25)
        assert.near(ngx.now(), os.time(), 2)
    end)

    it("can jump", function()
        t.jump(86400)
        assert.equal(1, state:get("ticks"))
    end)

    it("expires keys, limits and cached pages", function()
        local accounts = t.backend("accounts.internal")
        local function observe()
            t.request("/cached")
            return { state:get("key"), t.redis:exists("key"), t.request("/limited").status, #accounts.requests }
        end
        state:set("key", 1, 100)
        t.redis:set("key", 1, "EX", 100)
        assert.same({ 1, 1, 200, 1 }, observe())
        assert.same({ 1, 1, 503, 1 }, observe())
        t.advance(101)
        assert.same({ nil, 0, 200, 2 }, observe())
        assert.near(ngx.now(), tonumber(t.redis:time()[1]), 25)
    end)
end)

describe("each test", function()
    local began

    setup(function()
        began = ngx.now()
    end)

    for i = 1, 2 do
        it("starts afresh " .. i, function()
            assert.same({ "greeting" }, t.redis:keys("*"))
            assert.same({ "starts" }, state:get_keys())
            assert.equal("1", t.request("/count").body)
            assert.equal(1, require("ticker").count())
            assert.equal(0, ngx.timer.pending_count())
            assert.equal(502, t.request("/cached").status)
            assert.equal(0, #t.log("left over"))
            assert.equal("connected", t.request("/dial?host=redis.dev.test&port=1").body)

            t.backend("accounts.internal")
            t.request("/cached")
            t.redis:set("left", "over")
            state:set("left", "over")
            ngx.log(ngx.ERR, "left over")
            ngx.timer.every(1e6, function() end)
            t.jump(5000)
            t.drill("freeze-redis")
            t.drill("fail-dns")
        end)
    end

    it("has the real time again", function()
        assert.is_true(ngx.now() < began + 1000)
    end)

    it("can reload and restart the gateway", function()
        t.reload()
        assert.equal(2, state:get("starts"))
        assert.equal(200, t.request("/echo").status)
        t.redis:set("kept", 1)
        t.restart()
        assert.same({ 1, "1" }, { state:get("starts"), t.redis:get("kept") })
    end)
end)
