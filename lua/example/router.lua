-- Finds a request's backend in a Redis hash of service names and addresses.
local store = require "example.store"

local ROUTES = "example:routes"
local DEFAULT_SERVICE = "demo"
local CACHE_SECONDS = 2

local cache = ngx.shared.routes

local router = {}

-- Returns the address, nil for an unknown service, or nil and an error.
local function lookup(service)
    local address = cache:get(service)
    if address then
        return address
    end
    local replies, err = store.pipeline(function(red)
        red:hget(ROUTES, service)
    end)
    if not replies or replies[1] == ngx.null then
        return nil, err
    end
    cache:set(service, replies[1], CACHE_SECONDS)
    return replies[1]
end

function router.route()
    local service = ngx.var.host:match("^(%a[%w-]*)%.") or DEFAULT_SERVICE
    local address, err = lookup(service)
    if err then
        ngx.log(ngx.ERR, "cannot look up ", service, ": ", err)
        return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
    end
    if not address then
        return ngx.exit(ngx.HTTP_NOT_FOUND)
    end
    ngx.var.backend = address
end

return router
