-- Routes each request by its tenant's row in Redis. While Redis is away it uses
-- the last row that it saw, so that an outage is no excuse for a failed request.
local balancer = require("ngx.balancer")
local redis = require("resty.redis")
local websocket = require("resty.websocket.server")

local M = {}
local routes, values = ngx.shared.routes, ngx.shared.values

-- A value follows from its key and its flags, so one that a kill tore would show.
local function patterned(key, n)
    return (key .. ":" .. n .. ";"):rep(n)
end

local function check_value(key)
    local value, n = values:get(key)
    assert(not value or value == patterned(key, n), "a value in the dictionary is torn")
end

local function rewrite_value()
    local key, n = tostring(math.random(50)), math.random(2000)
    check_value(key)
    assert(values:set(key, patterned(key, n), 0, n))
end

local function connect()
    local client = redis:new()
    client:set_timeout(300)
    local ok, err = client:connect("redis.test", M.redis_port)
    return ok and client, err
end

-- One VM that is not freed shows in the heap.
local function add_ballast(letter)
    M.ballast = string.rep(letter, 2 * 1024 * 1024)
end

function M.init(refusal)
    if os.remove(refusal) then
        add_ballast("x")
        error("this reload is meant to fail")
    end
end

function M.start(redis_port)
    M.redis_port = redis_port
    for _, key in ipairs(values:get_keys(0)) do
        check_value(key)
    end
    routes:incr("starts", 1, 0)
    add_ballast(tostring(ngx.worker.id()))
    assert(ngx.timer.every(0.2, function(premature)
        local client = not premature and connect()
        if client and client:incr("beats") then
            client:set_keepalive()
        end
    end))
end

local function look_up(key, id)
    local client, err = connect()
    if not client then
        return nil, err
    end
    client:init_pipeline()
    client:get(key)
    client:echo(id)
    client:get("life")
    local replies, failure = client:commit_pipeline()
    if not replies then
        return nil, failure
    end
    client:set_keepalive()
    assert(replies[2] == id, "Redis's reply went to another request")
    if replies[1] == ngx.null or replies[3] == ngx.null then
        return nil, "empty"
    end
    return replies[1], "life " .. replies[3]
end

function M.route()
    local ctx, var = ngx.ctx, ngx.var
    local key = "route:" .. var.http_x_tenant
    ctx.id = var.http_x_id
    rewrite_value()
    ctx.port, ctx.lookup = look_up(key, ctx.id)
    if ctx.port then
        routes:set(key, ctx.port)
    else
        ctx.port = assert(routes:get(key), "the dictionary lost a route")
    end
    var.backend_port = ctx.port
end

function M.balance()
    assert(balancer.set_current_peer("127.0.0.1", tonumber(ngx.ctx.port)))
end

function M.label()
    ngx.header["X-Routed"] = ngx.ctx.id
    ngx.header["X-Lookup"] = ngx.ctx.lookup
end

function M.count_later()
    ngx.timer.at(0, function() routes:incr("requests", 1, 0) end)
end

-- Relays one of two subrequests in pieces, beside a thread that is killed while it waits.
function M.capture()
    ngx.req.read_body()
    local idler = ngx.thread.spawn(function() ngx.sleep(60) end)
    local reply, other = ngx.location.capture_multi({
        { "/buffered", { method = ngx.HTTP_POST, ctx = ngx.ctx } },
        { "/probe" },
    })
    assert(other.body == "ok\n", "a subrequest got another's reply")
    ngx.thread.kill(idler)
    if reply.status ~= 200 or reply.truncated then
        return ngx.exit(502)
    end
    ngx.header["X-Receipt"] = reply.header["X-Receipt"]
    for from = 1, #reply.body, 50000 do
        ngx.print(reply.body:sub(from, from + 49999))
        ngx.flush(true)
    end
end

function M.echo_frames()
    local socket = assert(websocket:new({ max_payload_len = 1024 * 1024 }))
    while true do
        local data, kind = socket:recv_frame()
        if kind ~= "binary" or not socket:send_binary(data) then
            return
        end
    end
end

return M
