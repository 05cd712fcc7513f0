package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"gateway/tests/harness"
)

const profiledModule = `local function spin(seconds)
	local n, stop = 0, os.clock() + seconds
	while os.clock() < stop do for i = 1, 1e5 do n = n + i % 7 end end
	return n
end
local function idle() ngx.sleep(0.1) end
return function(seconds)
	idle()
	spin(seconds)
end`

// heaviestStack gives the stack with the most time, as "function@line" from the innermost.
func heaviestStack(t *testing.T, data string) string {
	t.Helper()
	p, err := profile.ParseData([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	text, most := "", int64(0)
	for _, sample := range p.Sample {
		if sample.Value[1] > most {
			text, most = fmt.Sprint(sample.Label["phase"]), sample.Value[1]
			for _, location := range sample.Location {
				text += fmt.Sprintf(" %s@%d", location.Line[0].Function.Name, location.Line[0].Line)
			}
		}
	}
	return text
}

func TestRunWritesAProfile(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("lua/work.lua", profiledModule)
	r := harness.Run(t, "run", "--profile", g.Path("out.pprof"), "-I", g.Path("lua"), "-e", "local work = require 'work' work(0.3) os.exit(3)")
	if r.Code != 3 {
		t.Errorf("status %d: %s", r.Code, r.Stderr)
	}
	expectText(t, "the profile", heaviestStack(t, g.Read("out.pprof")), "spin lua/work.lua:1@3 work lua/work.lua:7@9 (command line)@1")
	r = harness.Run(t, "run", "--profile", g.Path("no/folder"), "-e", "print('ran')")
	expectText(t, "the error", fmt.Sprint(r.Code, r.Stdout, r.Stderr), "2gateway run: --profile: ")
}

func TestStatusListenerProfilesLua(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("lua/work.lua", profiledModule)
	g.Start("status_listen 127.0.0.1:{{port_status}};" + harness.Server("", `lua_package_path "${prefix}lua/?.lua;;";
		init_worker_by_lua_block { ngx.timer.every(0.2, function() require("work")(0.05) end) }`))
	harness.Eventually(t, "the timer in a profile", func() bool {
		return strings.HasPrefix(heaviestStack(t, g.Get(devPage+"/debug/lua/profile?seconds=1").Body), "[timer] spin lua/work.lua:1@3")
	})
	for _, seconds := range []string{"0", "301", "soon"} {
		g.Get(devPage+"/debug/lua/profile?seconds="+seconds).Expect(400, "seconds must be a whole number from 1 to 300\n")
	}
}
