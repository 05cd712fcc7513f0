-- Routes by host name, from a shared dictionary that Redis fills.
local balancer = require "ngx.balancer"
local work = require "work"

local router = {}

local function look_up(tenant)
    local flat, route = work.ask_redis("hgetall", "route:" .. tenant), {}
    for i = 1, #flat, 2 do
        route[flat[i]] = flat[i + 1]
    end
    return route.host, route.port
end

function router.route()
    local var, routes = ngx.var, ngx.shared.routes
    local service, tenant = string.match(var.host:lower(), "^(%w+)%-(%w+)%.")
    if not tenant or var.uri:find("..", 1, true) then
        return ngx.exit(400)
    end
    local key = string.format("%s:%s", tenant, service)
    local host, port = routes:get(key .. ":host"), routes:get(key .. ":port")
    -- One request in eight goes to Redis, so that both paths are measured.
    if not host or not port or routes:incr("requests", 1, 0) % 8 == 0 then
        host, port = look_up(tenant)
        routes:set(key .. ":host", host, 60)
        routes:set(key .. ":port", port, 60)
    end
    var.tenant, var.peer_host, var.peer_port = tenant, host, port
    ngx.ctx.service = service
end

function router.balance()
    assert(balancer.set_current_peer(ngx.var.peer_host, tonumber(ngx.var.peer_port)))
end

function router.stamp()
    ngx.header["X-Route"] = ngx.var.tenant .. "/" .. ngx.ctx.service
    ngx.header["X-Request-Id"] = ngx.var.http_x_request_id or ngx.var.request_id
end

function router.count()
    ngx.shared.counters:set("seen:" .. ngx.var.tenant, ngx.now())
    ngx.shared.counters:incr("status:" .. ngx.status, 1, 0)
end

return router
