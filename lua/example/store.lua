-- The example's way to Redis.
local redis = require "resty.redis"

local HOST = os.getenv("REDIS_HOST") or "redis.dev.test"
local PORT = tonumber(os.getenv("REDIS_PORT")) or 6379
local TIMEOUT_MS = 1000
local IDLE_MS, POOL_SIZE = 60000, 16

local store = { host = HOST, port = PORT }

-- Sends the commands that queue(red) gives in one round trip. Returns their
-- replies, or nil and the first error.
function store.pipeline(queue)
    local red = redis:new()
    red:set_timeout(TIMEOUT_MS)
    local ok, err = red:connect(HOST, PORT)
    if not ok then
        return nil, err
    end

    red:init_pipeline()
    queue(red)
    local replies
    replies, err = red:commit_pipeline()
    if not replies then
        return nil, err
    end
    red:set_keepalive(IDLE_MS, POOL_SIZE)

    for _, reply in ipairs(replies) do
        if type(reply) == "table" and reply[1] == false then
            return nil, reply[2]
        end
    end
    return replies
end

return store
