package tests

import (
	"testing"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

func TestResolverMistakesAreRefused(t *testing.T) {
	t.Parallel()
	for directive, want := range map[string]string{
		"resolver valid=5s;":                       "no name servers defined in ",
		"resolver 127.0.0.1 valid=soon;":           "invalid parameter: valid=soon in ",
		"resolver 127.0.0.1 ipv6=no;":              "invalid parameter: ipv6=no in ",
		"resolver 127.0.0.1 ipv4=off ipv6=off;":    `"ipv4" and "ipv6" cannot both be "off"`,
		"resolver 127.0.0.1:0;":                    `invalid port in resolver "127.0.0.1:0"`,
		"resolver local=/no/such/file;":            "unable to parse local resolver",
		"resolver 127.0.0.1; resolver 127.0.0.1;":  `"resolver" directive is duplicate`,
		"resolver 127.0.0.1; resolver_stale ever;": `"resolver_stale" directive invalid value`,
	} {
		harness.Refused(t, harness.HTTP(directive), want)
	}
}

func TestResolverLocalReadsAFile(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("conf/resolv.conf", "nameserver 127.0.0.1\n")
	if result := g.Check(harness.HTTP("resolver local={{prefix}}/conf/resolv.conf;")); result.Code != 0 {
		t.Error(result.Stderr)
	}
}

func TestResolverSettingsFollowTheScope(t *testing.T) {
	t.Parallel()
	empty, knowing, silent := dnstest.Start(t), dnstest.Start(t), dnstest.Start(t)
	knowing.Set("self.test", "127.0.0.1")
	silent.SetSilent(true)
	g := harness.New(t)
	g.Vars["empty"], g.Vars["knowing"], g.Vars["silent"] = empty.Addr.String(), knowing.Addr.String(), silent.Addr.String()
	g.Write("dial.lua", `local ok, err = ngx.socket.tcp():connect(ngx.var.arg_name, {{port}}) ngx.print(ok or err)`)
	g.Start(harness.Server(`
		location /none { content_by_lua_file dial.lua; }
		location /a {
			resolver {{empty}} ipv6=off;
			content_by_lua_file dial.lua;
			location /a/own { resolver {{knowing}}; content_by_lua_file dial.lua; }
			location /a/exact { resolver_search off; content_by_lua_file dial.lua; }
		}
		location /silent { resolver {{silent}}; resolver_timeout 20ms; content_by_lua_file dial.lua; }`))
	for target, want := range map[string]string{
		"/none?name=127.0.0.1":     "1",
		"/none?name=self.test":     `no resolver defined to resolve "self.test"`,
		"/a?name=self.test.":       "self.test. could not be resolved (3: Host not found)",
		"/a/own?name=SELF.test":    "1",
		"/a?name=localhost":        "1",
		"/a?name=localhost.":       "localhost. could not be resolved (3: Host not found)",
		"/a/exact?name=localhost":  "localhost could not be resolved (3: Host not found)",
		"/silent?name=silent.test": "silent.test could not be resolved (110: Operation timed out)",
	} {
		g.Get(target).Expect(200, want)
	}
}
