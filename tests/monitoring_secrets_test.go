package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestSourceTextAndReasonsKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	c := harness.StartCollector(t)
	g := tracedBy(t, c)
	g.Start("status_listen 127.0.0.1:{{port_status}};" + harness.Server(`location / { content_by_lua_block {
		require("gateway.health").set("token", false, "no redis://me:hunter2@cache")
		ngx.timer.at(0, loadstring("local k = '" .. ngx.var.arg_k .. "'"))
		loadstring("error('" .. ngx.var.arg_k .. ":7:', 0)")()
	} }`))
	g.Get("/?k=hunter2")
	expectOutline(t, c, c.Request("/"), "/!(content_by_lua!Lua error at [string]:1)")
	c.Await("the timer", func(s harness.Span) bool { return s.Name == "timer [string]:0" })
	read := func(path string) string { return g.Get("http://127.0.0.1:{{port_status}}" + path).Body }
	harness.Eventually(t, "the timer's label", func() bool { return strings.Contains(read("/metrics"), `file="[string]"`) })
	mustContain(t, read("/readyz"), "token: no redis://***@cache")
	if all := c.Stdout() + read("/metrics"); strings.Contains(all, "hunter2") {
		t.Errorf("a value was exported:\n%s", all)
	}
}

func TestUnknownTraceFlagsAreClearedAndTheTraceGoesOn(t *testing.T) {
	t.Parallel()
	g := tracedBy(t, harness.StartCollector(t))
	g.Start(harness.Server(`location / { proxy_pass http://{{backend}}; }`))
	for sent, want := range map[string]string{"-09": "-01", "-f2": "-02"} {
		got := g.Get("/", strings.TrimSuffix(fromCaller, "-01")+sent).Body
		if !strings.HasPrefix(got, "00-"+callerTrace) || !strings.HasSuffix(got, want) {
			t.Errorf("with %s the upstream got %q", sent, got)
		}
	}
}
