local is = require("check").is
local req, conn, count = require "resty.limit.req", require "resty.limit.conn", require "resty.limit.count"
local store = ngx.shared.store

local function rounded(delay, excess)
    return delay and math.floor(delay / 1000 + 0.5), tonumber(excess) and math.floor(excess + 0.5) or excess
end

-- One request in 1,000 seconds, so that nothing leaks while the test runs.
local rate = req.new("store", 0.001, 1)
is("0 0", rate:incoming("r", true))
is("1 1", rounded(rate:incoming("r", false)))
is("1 1", rounded(rate:incoming("r", true)))
is("nil rejected", rate:incoming("r", true))
is("true 1 1", rate:uncommit("r"), rounded(rate:incoming("r", true)))
rate:set_rate(1e6)
ngx.sleep(0.002)
is("0 0", rate:incoming("r", true))
store:set("foreign", "text")
is("nil shdict abused by other users", rate:incoming("foreign", true))
is("nil not found", rate:uncommit("none"))
is("nil shared dict not found", req.new("none", 1, 1))

local active = conn.new("store", 1, 1, 0.5)
is("0 1", active:incoming("c", true))
is("0.5 2", active:incoming("c", true))
is("true nil rejected", active:is_committed(), active:incoming("c", true))
is("false 1", active:is_committed(), active:leaving("c", 1.5))
is("1 2", active:incoming("c", false))

local quota = count.new("store", 2, 1000)
is("0 1", quota:incoming("q", true))
is("0 0", quota:incoming("q", true))
is("nil rejected", quota:incoming("q", false))
is("1 2", quota:uncommit("q"), quota:uncommit("none"))

local combine, states = require("resty.limit.traffic").combine, {}
is("1 0 2", combine({ quota, active }, { "q", "c" }, states), states[1], states[2])
is("nil rejected", combine({ quota, active }, { "q", "fresh" }))
is("nil", store:get("fresh"))
local racing = { incoming = function(_, _, commit) return not commit and 0 or nil, "rejected" end }
is("nil rejected", combine({ racing, active }, { "x", "fresh" }))
is("0", store:get("fresh"))
