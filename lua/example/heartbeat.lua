-- Keeps this gateway in the registry: a hash of rows, and a sorted set of the
-- times of their last beats.
local cjson = require "cjson"
local store = require "example.store"

local ROWS, BEATS = "example:registry", "example:heartbeats"
local INTERVAL = 1 -- seconds
local ID = os.getenv("GATEWAY_ID") or "example-1"

local heartbeat = {}

local function milliseconds()
    return math.floor(ngx.now() * 1000)
end

-- The row goes with every beat, so that an empty Redis has it after one.
local function beat(premature, row)
    if premature then
        return
    end
    local ok, err = store.pipeline(function(red)
        red:hset(ROWS, ID, row)
        red:zadd(BEATS, milliseconds(), ID)
    end)
    if not ok then
        ngx.log(ngx.ERR, "heartbeat failed: ", err)
    end
end

function heartbeat.start()
    if ngx.worker.id() ~= 0 then
        return
    end
    local row = cjson.encode({ proxy_id = ID, started_at = milliseconds() })
    assert(ngx.timer.at(0, beat, row))
    assert(ngx.timer.every(INTERVAL, beat, row))
end

-- Answers with each registered gateway's row and the time of its last beat.
function heartbeat.show()
    local replies, err = store.pipeline(function(red)
        red:hgetall(ROWS)
        red:zrange(BEATS, 0, -1, "WITHSCORES")
    end)
    if not replies then
        ngx.log(ngx.ERR, "cannot read the registry: ", err)
        return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
    end

    local rows, beats, gateways = replies[1], replies[2], {}
    for i = 1, #rows, 2 do
        gateways[rows[i]] = cjson.decode(rows[i + 1])
    end
    for i = 1, #beats, 2 do
        local gateway = gateways[beats[i]]
        if gateway then
            gateway.last_beat = tonumber(beats[i + 1])
        end
    end
    ngx.say(cjson.encode(gateways))
end

return heartbeat
