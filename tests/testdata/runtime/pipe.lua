-- ngx.pipe: streams, timeouts, signals and exit statuses.
local pipe = require "ngx.pipe"
local function joined(...) return table.concat({ tostring((...)), select(2, ...) }, " ") end

local cat = assert(pipe.spawn({ "cat" }))
assert(cat:write({ "one\r\n", "two", 3, "rest" }) == 13)
assert(cat:stdout_read_line() == "one" and cat:stdout_read_bytes(4) == "two3" and cat:stdout_read_any(2) == "re")
cat:set_timeouts(nil, 1, nil, 1)
assert(joined(cat:stdout_read_line()) == "nil timeout st")
assert(joined(cat:wait()) == "nil timeout")
cat:set_timeouts(nil, 0, nil, 0)

-- One reader at a time, and a killed reader leaves the stream usable.
local reader = ngx.thread.spawn(function() return cat:stdout_read_all() end)
assert(joined(cat:stdout_read_any(1)) == "nil pipe busy reading")
assert(ngx.thread.kill(reader))
assert(cat:write("end") and cat:shutdown("stdin") and cat:stdout_read_all() == "end")
assert(joined(cat:write("x")) == "nil closed")
assert(joined(cat:wait()) == "true exit 0" and joined(cat:wait()) == "nil exited")

local shell = pipe.spawn("echo $GREETING >&2; exit 3", { merge_stderr = true, environ = { "GREETING=a b" } })
assert(shell:stdout_read_all() == "a b\n" and joined(shell:stderr_read_all()) == "nil merged to stdout")
assert(joined(shell:wait()) == "false exit 3")

local sleeper = pipe.spawn({ "sleep", 600 })
assert(sleeper:kill(9) and joined(sleeper:wait()) == "false signal 9" and joined(sleeper:kill(9)) == "nil exited")

local missing = pipe.spawn({ "no-such-program; echo text" })
assert(missing:stdout_read_all() == "")
assert(joined(missing:wait()) == "false exit 1")
print("ok")
