-- What a spec does to the gateway and its surroundings. See docs/testing.md.
local backend = require "gateway.test.backend"
local cjson = require "cjson"
local host = require "gateway.test.host"
local http = require "gateway.http"
local redis = require "gateway.redis"
local runner = require "gateway.test.runner"
local values = require "gateway.test.values"

local send, sleep, encode_args = http.request, ngx.sleep, ngx.encode_args
local encode, decode = cjson.encode, cjson.decode

local POLL_SECONDS, PATIENCE_SECONDS = 0.01, 5
-- The test's own limit ends a request that hangs.
local FOREVER_MS = 2 ^ 31 - 1

local t = { backend = backend.new, reload = host.reload, restart = host.restart }

table.insert(runner.before_test, host.start)

-- Finds the listener for a port of the configuration, or else the first for plain HTTP, or for HTTPS.
local function listener(port)
    host.start()
    local fallback
    for _, each in ipairs(host.listeners()) do
        if port == each.asked or not port and each.http and not each.tls then
            return each
        end
        fallback = fallback or not port and each.http and each
    end
    return fallback or error("the configuration has no listener " .. (port and "on port " .. port or "for HTTP"), 0)
end

function t.port(port)
    return listener(port).port
end

local OPTIONS = {
    method = true, headers = true, body = true, json = true, query = true, host = true, port = true, path = true,
}

local Response = { __index = { json = function(response) return decode(response.body) end } }

function t.request(path, options)
    if type(path) == "table" then
        path, options = path.path or "/", path
    end
    options = options or {}
    if type(path) ~= "string" or path:sub(1, 1) ~= "/" or type(options) ~= "table" then
        error('expected a path such as "/", and perhaps a table of options', 2)
    end
    for name in pairs(options) do
        if not OPTIONS[name] then
            error('unknown option "' .. tostring(name) .. '"', 2)
        end
    end
    local headers, body = { host = options.host }, options.body
    for name, value in pairs(options.headers or {}) do
        headers[name:lower()] = value
    end
    if options.json ~= nil then
        body, headers["content-type"] = encode(options.json), headers["content-type"] or "application/json"
    end
    if options.query then
        path = path .. (path:find("?", 1, true) and "&" or "?") .. encode_args(options.query)
    end
    local to = listener(options.port)
    local response, err = send((to.tls and "https" or "http") .. "://127.0.0.1:" .. to.port .. path, {
        method = options.method or body and "POST" or "GET", headers = headers, body = body, timeout = FOREVER_MS,
        tls_verify = false, server_name = to.tls and headers.host and headers.host:gsub(":%d+$", "") or nil,
    })
    return setmetatable(response or error("no response to " .. path .. ": " .. err, 2), Response)
end

-- Returns a client that drills do not affect, and whose failed commands fail the test.
function t.database(number)
    local ip, port = host.redis_address:match("(.*):(%d+)")
    local client = assert(redis.new { host = ip, port = port, db = number, timeout = FOREVER_MS })
    return setmetatable({}, { __index = function(_, command)
        return function(_, ...)
            local reply, err = client[command](client, ...)
            return reply or error("Redis: " .. tostring(err), 2)
        end
    end })
end

t.redis = t.database(0)

function t.drill(name)
    host.drill(name)
    -- Sockets' events come in order, so after one more the gateway has seen the connections that closed.
    t.redis:ping()
end

function t.eventually(condition, seconds)
    seconds = seconds or PATIENCE_SECONDS
    local deadline = host.elapsed() + seconds
    while true do
        local late = host.elapsed() >= deadline
        local ok, result = pcall(condition)
        if ok and result then
            return result
        elseif late then
            local last = ok and "it returned " .. tostring(result) or type(result) == "string" and result
            error("not true after " .. seconds .. " s: " .. (last or values.show(result)), 2)
        end
        sleep(POLL_SECONDS)
    end
end

function t.log(text)
    local found = {}
    for _, line in ipairs(host.log()) do
        if line:find(text or "", 1, true) then
            found[#found + 1] = line
        end
    end
    return found
end

for name, jump in pairs { advance = false, jump = true } do
    t[name] = function(seconds)
        if type(seconds) ~= "number" or seconds < 0 or seconds ~= seconds then
            error("the clock moves forward, by a number of seconds", 2)
        end
        host.advance(seconds, jump)
    end
end

return t
