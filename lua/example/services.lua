-- Answers with each service in the registry, and how its backend replies just now.
-- Unlike the rest of the example, it uses libraries that nginx does not have.
local cjson = require "cjson"
local http = require "gateway.http"
local redis = require "gateway.redis"
local store = require "example.store"

local ROUTES = "example:routes"
local PROBE = { method = "HEAD", timeout = 1000 }

local red = assert(redis.new { host = store.host, port = store.port })

local services = {}

local function probe(address)
    local reply, err = http.request("http://" .. address .. "/", PROBE)
    return { address = address, status = reply and reply.status, error = err }
end

function services.show()
    local routes, err = red:hgetall(ROUTES)
    if not routes then
        ngx.log(ngx.ERR, "cannot read the routes: ", err)
        return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
    end

    -- All the backends are asked at once.
    local threads, found = {}, {}
    for i = 1, #routes, 2 do
        threads[routes[i]] = ngx.thread.spawn(probe, routes[i + 1])
    end
    for name, thread in pairs(threads) do
        found[name] = select(2, ngx.thread.wait(thread))
    end
    ngx.say(cjson.encode(found))
end

return services
