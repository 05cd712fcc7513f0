package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

// OpenResty's resty command runs its script in a timer of such a configuration.
func TestLuaEndsASingleProcess(t *testing.T) {
	t.Parallel()
	for ending, status := range map[string]int{
		`os.exit(3)`: 3,
		`xpcall(error, function() os.exit(1) end)`:      1,
		`require("ngx.process").signal_graceful_exit()`: 0,
	} {
		g := harness.New(t)
		g.Write(harness.ConfFile, `master_process off; stream { lua_socket_log_errors off; }`+harness.HTTP(`
			init_worker_by_lua_block {
				ngx.timer.every(1000, function() end)
				ngx.timer.at(0, function()
					report = io.open("{{prefix}}/report", "w")
					report:write("no newline")
					io.write("ran ", tostring(require("ffi").abi "win"))
					`+ending+`
				end)
			}`))
		r := g.Run()
		if r.Code != status || r.Stdout != "ran false" || g.Read("report") != "no newline" || strings.Contains(g.Log(), "[error]") {
			t.Errorf("%s: status %d, output %q, report %q, log:\n%s", ending, r.Code, r.Stdout, g.Read("report"), g.Log())
		}
	}
}
