local check = require "check"
local shell, signal = require "resty.shell", require "resty.signal"

check.is("false IN err\n exit 3", shell.run("tr a-z A-Z; echo err >&2; exit 3", "in", 60000))
local large = ("x"):rep(300000)
check.is("true", select(2, shell.run({ "cat" }, large, 60000, #large)) == large)
check.is("nil 123  failed to read stdout: too much data", shell.run("printf 12345", nil, 60000, 2))
check.is("nil   failed to wait for process: timeout", shell.run({ "sleep", "60" }, nil, 20))

local child = assert(require("ngx.pipe").spawn { "sleep", "60" })
check.is("true true", signal.kill(child:pid(), "NONE"), signal.kill(child:pid(), "TERM"))
check.is("false signal 15", child:wait())
check.is("nil unknown signal name", signal.kill(child:pid(), "SOON"))
check.is("9", signal.signum "KILL")
