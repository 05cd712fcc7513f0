package tests

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

// withNamedBackends prepares a gateway with a DNS server at {{dns}}, and backends on one port,
// {{app}}, of 127.0.0.2 and 127.0.0.3 that answer "2" and "3".
func withNamedBackends(t *testing.T) (*harness.Gateway, *dnstest.Server, map[string]*harness.Backend) {
	g, names, backends := harness.New(t), dnstest.Start(t), map[string]*harness.Backend{}
	g.Vars["dns"], g.Vars["app"] = names.Addr.String(), strconv.Itoa(harness.Port(t))
	for _, last := range []string{"2", "3"} {
		harness.NeedLoopback(t, "127.0.0."+last)
		listener, err := net.Listen("tcp", "127.0.0."+last+":"+g.Vars["app"])
		if err != nil {
			t.Fatal(err)
		}
		backends[last] = harness.NewBackend(t, harness.Says(200, last))
		backends[last].StartOn(listener)
	}
	return g, names, backends
}

func TestProxyPassResolvesVariables(t *testing.T) {
	t.Parallel()
	g, names, backends := withNamedBackends(t)
	g.Start(harness.Server(`
		location / { resolver {{dns}} valid=1h ipv6=off; proxy_pass http://$arg_to:{{app}}; }
		location /none { proxy_pass http://$arg_to:{{app}}; }
		location /url { proxy_pass $arg_to; }`))
	for target, logged := range map[string]string{
		"/?to=app.test":     `app.test could not be resolved \(3: Host not found\), client`,
		"/none?to=app.test": `no resolver defined to resolve app.test, client`,
		"/url?to=ftp://a":   `invalid URL prefix in "ftp://a"`,
	} {
		if got := g.Get(target).Status; got < 500 {
			t.Errorf("%s gave %d", target, got)
		}
		g.WaitLog(logged)
	}
	names.Set("app.test", "127.0.0.2", "127.0.0.4") // nothing listens on the second
	if got := bodiesOf(g, 8, "/?to=app.test"); got != "22222222" {
		t.Errorf("with one address dead: %s", got)
	}
	names.Set("app.test", "127.0.0.3")
	backends["2"].Close()
	harness.Eventually(t, "the new address, long before the answer expires", func() bool { return g.Get("/?to=app.test").Body == "3" })
}

const followingConfig = `
	resolver {{dns}} valid=%s ipv6=off;
	upstream app { server app.test:{{app}} resolve; keepalive 4; }
	server {
		listen 127.0.0.1:{{port}};
		location / { proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://app; }
	}`

func following(valid string) string {
	return harness.HTTP(strings.Replace(followingConfig, "%s", valid, 1))
}

func TestUpstreamServerFollowsDNS(t *testing.T) {
	t.Parallel()
	g, names, _ := withNamedBackends(t)
	g.Start(following("1s"))
	expect := func(want ...string) {
		t.Helper()
		harness.Eventually(t, "the answers "+want[0], func() bool {
			got := bodiesOf(g, 2, "/")
			return strings.Contains(got, want[0]) || strings.Contains(got, want[len(want)-1])
		})
	}
	expect("502 Bad Gateway")
	g.WaitLog(`app.test could not be resolved \(3: Host not found\), upstream: "app"`)
	names.Set("app.test", "127.0.0.2", "127.0.0.3")
	expect("23", "32")
	names.Set("app.test", "127.0.0.3")
	expect("33")

	names.Fail(".", dns.RcodeServerFailure)
	g.Reload()
	g.Get("/").Expect(200, "3")
	names.Fail(".", 0)
	names.Remove("app.test")
	expect("502 Bad Gateway")
	harness.Refused(t, harness.HTTP(`upstream u { server app.test resolve; }`), "no resolver defined to resolve names at run time")
}

func TestUpstreamServerIsLookedUpAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	g, names, backends := withNamedBackends(t)
	names.Set("app.test", "127.0.0.2")
	g.Start(following("1h"))
	harness.Eventually(t, "the first address", func() bool { return g.Get("/").Body == "2" })
	names.Set("app.test", "127.0.0.3")
	backends["2"].Close()
	harness.Eventually(t, "the new address, long before the answer expires", func() bool { return g.Get("/").Body == "3" })
}
