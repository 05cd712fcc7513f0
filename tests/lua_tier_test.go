package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestEachTierCanBeWatchedAndAborted(t *testing.T) {
	t.Parallel()
	for _, tier := range luaTiers {
		t.Run(tier, func(t *testing.T) {
			t.Parallel()
			g := harness.Start(t, harness.Server(`
				location /loop { content_by_lua_block {
					local function spin()
						while true do end
					end
					pcall(spin)
				} }
				location /count { content_by_lua_block { pcall(ngx.sleep, 0.001) ngx.print(count()) } }`,
				"lua_tier "+tier+"; lua_stall_warn 50ms; lua_busy_limit 500ms;",
				`init_by_lua_block {
					local n = 0.5
					function count() n = n + 1 return n end
					for _ = 1, 30 do count() end
				}`))
			if r := g.Get("/loop"); r.Status != 500 {
				t.Errorf("%d %q", r.Status, r.Body)
			}
			g.WaitLog(`has not returned: phase: content, handler: \S+:1, at: \S+:3, elapsed`)
			g.WaitLog(`longer than lua_busy_limit`)
			g.WaitLog(`:3: in function <\S+:2>`)
			g.Get("/count").Expect(200, "31.5")
		})
	}
}

func TestUnknownTierIsRefused(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, "run", "--http-conf", "lua_tier fast;", "-e", "print(1)")
	if result.Code == 0 || !strings.Contains(result.Stderr, `invalid value "fast" in "lua_tier" directive`) {
		t.Errorf("%+v", result)
	}
}
