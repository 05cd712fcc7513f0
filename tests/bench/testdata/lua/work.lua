-- The content handlers of the benchmark.
local cjson = require "cjson"
local redis = require "resty.redis"

local work = {}

function work.json()
    ngx.req.read_body()
    local order = cjson.decode(ngx.req.get_body_data())
    local total = 0
    for _, item in ipairs(order.items) do
        total = total + item.count * item.price
    end
    -- The order of keys differs between servers, so the client checks the length.
    ngx.say(total, " ", #cjson.encode(order))
end

function work.dict()
    local counters, sum = ngx.shared.counters, 0
    local start = counters:incr("requests", 1, 0)
    for i = 1, 10 do
        local key = "key:" .. (start + i) % 1000
        counters:set(key, key, 60)
        if counters:get(key) == key then
            sum = sum + i
        end
    end
    ngx.say(sum)
end

function work.regex()
    local line = ngx.var.http_x_line
    local m = ngx.re.match(line, [[^(\d+\.\d+\.\d+\.\d+) (GET|POST) /api/v(\d+)/(?<kind>[a-z]+)/(\w+)]], "jo")
    local from = ngx.re.find(line, [[curl|wget|python]], "ijo")
    local masked = ngx.re.gsub(line, [[\d+]], "#", "jo")
    ngx.say(m[1], " ", m.kind, " ", from, " ", masked)
end

-- Runs one command on a pooled connection.
function work.ask_redis(command, key)
    local client = redis:new()
    client:set_timeout(30000)
    assert(client:connect("127.0.0.1", work.redis_port))
    local value = assert(client[command](client, key))
    assert(client:set_keepalive(60000))
    return value
end

function work.redis()
    ngx.say(work.ask_redis("get", "greeting"))
end

-- nginx has no gateway.http, and makes the same call with lua-resty-http.
local bundled, http = pcall(require, "gateway.http")
if not bundled then
    http = select(2, pcall(require, "resty.http"))
end

function work.client()
    local reply
    if bundled then
        reply = assert(http.request(work.file_url))
    else
        reply = assert(http.new():request_uri(work.file_url))
    end
    ngx.say(reply.status, " ", #reply.body)
end

function work.compute()
    local limit, composite, count = 10000, {}, 0
    for i = 1, limit do
        composite[i] = false
    end
    for i = 2, limit do
        if not composite[i] then
            count = count + 1
            for j = i * i, limit, i do
                composite[j] = true
            end
        end
    end
    ngx.say(count)
end

return work
