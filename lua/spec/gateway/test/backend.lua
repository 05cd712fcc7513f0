-- Stub backends, which record their requests and reply as the spec says.
local cjson = require "cjson"
local host = require "gateway.test.host"
local runner = require "gateway.test.runner"

local encode, decode, sleep, decode_args = cjson.encode, cjson.decode, ngx.sleep, ngx.decode_args

local FIELDS = { status = true, headers = true, body = true, json = true, delay = true, drop = true, tls = true }

local Headers = { __index = function(headers, name) return rawget(headers, tostring(name):lower()) end }
local Request = { __index = { json = function(request) return decode(request.body) end } }

local function to_request(method, uri, body, fields)
    local headers = {}
    for i = 1, #fields, 2 do
        local name, value = fields[i]:lower(), fields[i + 1]
        local earlier = headers[name]
        if type(earlier) == "table" then
            earlier[#earlier + 1] = value
        else
            headers[name] = earlier and { earlier, value } or value
        end
    end
    local path, query = uri:match("^([^?]*)%??(.*)")
    return setmetatable({
        method = method, uri = uri, path = path, query = decode_args(query, 0), body = body,
        headers = setmetatable(headers, Headers),
    }, Request)
end

local function checked(reply)
    if type(reply) == "string" then
        return { body = reply }
    end
    for name in pairs(reply or {}) do
        if not FIELDS[name] then
            error('a reply has no field "' .. tostring(name) .. '"', 0)
        end
    end
    return reply or {}
end

local function answer(reply, request)
    if type(reply) == "function" then
        reply = reply(request)
    end
    reply = checked(reply)
    if reply.delay then
        sleep(reply.delay)
    end
    if reply.drop then
        return
    end
    local fields, typed = {}, false
    for name, value in pairs(reply.headers or {}) do
        typed = typed or name:lower() == "content-type"
        for _, each in ipairs(type(value) == "table" and value or { value }) do
            table.insert(fields, name)
            table.insert(fields, tostring(each))
        end
    end
    if not typed then
        table.insert(fields, "Content-Type")
        table.insert(fields, reply.json == nil and "text/plain" or "application/json")
    end
    return reply.status or 200, reply.json == nil and (reply.body or "") or encode(reply.json), fields
end

local backend = {}

local Backend = { __index = {} }

function Backend.__index:close()
    host.close_stub(self.address)
end

local all = {}

-- A stub that is made outside the tests starts each of them afresh.
table.insert(runner.before_test, function()
    for stub, reply in pairs(all) do
        stub.requests, stub.reply = {}, reply
    end
end)

function backend.new(target, reply)
    if type(target) ~= "string" then
        target, reply = "", target or reply
    end
    reply = type(reply) == "function" and reply or checked(reply)
    local stub = setmetatable({ requests = {}, reply = reply, host = "127.0.0.1" }, Backend)
    local port, err = host.open_stub(target, type(reply) == "table" and reply.tls, function(...)
        local request = to_request(...)
        table.insert(stub.requests, request)
        return select(2, xpcall(answer, runner.record, stub.reply, request))
    end)
    stub.port = port or error(err, 2)
    stub.address, all[stub] = stub.host .. ":" .. port, reply
    return stub
end

return backend
