package tests

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"gateway/tests/harness"
)

// withBackends prepares a gateway whose {{a}} and {{b}} answer with their names, whose
// {{busy}} answers 503, and whose {{dead}} refuses connections.
func withBackends(t *testing.T) *harness.Gateway {
	g := harness.New(t)
	g.Vars["a"] = harness.StartBackend(t, harness.Says(200, "a")).Addr
	g.Vars["b"] = harness.StartBackend(t, harness.Says(200, "b")).Addr
	g.Vars["busy"] = harness.StartBackend(t, harness.Says(503, "busy")).Addr
	g.Vars["dead"] = harness.Addr(harness.Port(t))
	return g
}

func bodiesOf(g *harness.Gateway, n int, target string) (bodies string) {
	for range n {
		bodies += g.Get(target).Body
	}
	return bodies
}

func TestUpstreamWeightsAndMethods(t *testing.T) {
	t.Parallel()
	g := withBackends(t).Start(harness.Server(`location / { proxy_pass http://$arg_to; }`, `
		upstream weighted { zone z 64k; server {{a}} weight=3; server {{b}}; server {{busy}} down; }
		upstream least { least_conn; server {{a}}; server {{b}}; }
		upstream keyed { hash $arg_k; server {{a}}; server {{b}}; }
		upstream ring { hash $arg_k consistent; server {{a}}; server {{b}}; }
		upstream client { ip_hash; server {{a}}; server {{b}}; }
		upstream chance { random two least_conn; server {{a}}; server {{b}}; }`))
	for to, want := range map[string]string{"weighted": "aabaaaba", "least": "abababab", "client": "aaaaaaaa"} {
		if got := bodiesOf(g, 8, "/?to="+to); got != want {
			t.Errorf("%s: %s, want %s", to, got, want)
		}
	}
	for _, to := range []string{"keyed", "ring", "chance"} {
		seen := map[string]bool{}
		for key := range 40 {
			seen[bodiesOf(g, 2, "/?to="+to+"&k="+strconv.Itoa(key))] = true
		}
		if sticky := !seen["ab"] && !seen["ba"]; sticky == (to == "chance") || len(seen) < 2 {
			t.Errorf("%s gave the pairs %v", to, seen)
		}
	}
}

func TestUpstreamRetries(t *testing.T) {
	t.Parallel()
	g := withBackends(t).Start(harness.Server(`
		add_header X-Tries $upstream_status always;
		proxy_next_upstream error http_503;
		location / { proxy_pass http://$arg_to; }
		location /any { proxy_next_upstream error http_503 non_idempotent; proxy_pass http://$arg_to; }
		location /two { proxy_next_upstream_tries 2; proxy_pass http://$arg_to; }
		location /off { proxy_next_upstream off; proxy_pass http://$arg_to; }
		location /streamed { proxy_request_buffering off; proxy_pass http://$arg_to; }`, `
		upstream steady { hash same; server {{dead}} max_fails=0 weight=1000; server {{a}}; }
		upstream busy { server {{busy}} max_fails=0; server {{a}} backup; }
		upstream three { server {{dead}} max_fails=0; server {{dead}} max_fails=0; server {{a}} backup; }
		upstream counted { server {{dead}} max_fails=2 fail_timeout=1h; server {{b}} backup; }
		upstream none { server {{dead}}; server {{dead}}; }`))
	for _, test := range []struct{ method, target, body, want string }{
		{"POST", "/?to=steady", "x", "502, 200"},
		{"GET", "/?to=busy", "", "503, 200"},
		{"POST", "/?to=busy", "x", "503"},
		{"POST", "/any?to=busy", strings.Repeat("x", 100_000), "503, 200"},
		{"PUT", "/streamed?to=busy", strings.Repeat("x", 100_000), "503"},
		{"GET", "/?to=three", "", "502, 502, 200"},
		{"GET", "/two?to=three", "", "502, 502"},
		{"GET", "/off?to=three", "", "502"},
		{"GET", "/?to=counted", "", "502, 200"},
		{"GET", "/?to=counted", "", "502, 200"},
		{"GET", "/?to=counted", "", "200"},
		{"GET", "/?to=none", "", "502, 502"},
		{"GET", "/?to=none", "", "502"},
	} {
		if got := g.Do(test.method, test.target, test.body).Header.Get("X-Tries"); got != test.want {
			t.Errorf("%s %s: %q, want %q", test.method, test.target, got, test.want)
		}
	}
	g.WaitLog(g.Expand(`connect\(\) .*failed \(\d+: Connection refused\) while connecting to upstream, .* upstream: "http://{{dead}}/\?to=steady"`))
	g.WaitLog(`\[warn\].* upstream server temporarily disabled while connecting to upstream`)
	g.WaitLog(`no live upstreams while connecting to upstream, .* upstream: "http://none/\?to=none"`)
}

func TestUpstreamVariables(t *testing.T) {
	t.Parallel()
	g := withBackends(t).Start(harness.Server(`access_log logs/access.log all; location / { proxy_pass http://u; }`, `
		log_format all '$upstream_addr|$upstream_connect_time|$upstream_header_time|$upstream_response_time|'
			'$upstream_response_length|$upstream_bytes_sent|$upstream_bytes_received|$upstream_http_content_length';
		upstream u { server {{dead}}; server {{a}} backup; }`))
	g.Raw("GET / HTTP/1.0\r\n\r\n")
	g.WaitFile("logs/access.log", g.Expand(strings.ReplaceAll(`^{{dead}}, {{a}}\|-, T\|-, T\|T, T\|0, 1\|0, 46\|0, \d{3}\|1\n`, "T", `\d+\.\d{3}`)))
}

func TestUpstreamKeepalive(t *testing.T) {
	t.Parallel()
	for limit, want := range map[string]int64{"": 1, "keepalive_requests 2;": 3, "keepalive_time 0;": 6} {
		backend := harness.StartBackend(t, harness.Says(200, "a"))
		g := proxyingTo(t, backend.Addr, harness.Server(
			`location / { proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://u; }`,
			`upstream u { server {{backend}}; keepalive 2; `+limit+` }`))
		bodiesOf(g, 6, "/")
		if backend.Connections.Load() != want {
			t.Errorf("%q: %d connections, want %d", limit, backend.Connections.Load(), want)
		}
	}
}

func TestUpstreamStalePooledConnection(t *testing.T) {
	t.Parallel()
	var dropNext atomic.Bool
	backend := harness.StartRawBackend(t, func(head string, _ *bufio.Reader, conn net.Conn) bool {
		if dropNext.Swap(false) {
			return false
		}
		surplus := ""
		if strings.Contains(head, "/surplus") {
			surplus = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong"
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"+surplus)
		return true
	})
	g := proxyingTo(t, backend, harness.Server(`location / {
		proxy_http_version 1.1; proxy_set_header Connection ""; add_header X-Tries $upstream_status always; proxy_pass http://u;
	}`, `upstream u { server {{backend}}; keepalive 2; }`))
	for method, want := range map[string]string{http.MethodGet: "502, 200", http.MethodPost: "502"} {
		g.Get("/").Expect(200, "ok")
		dropNext.Store(true)
		if got := g.Do(method, "/", "").Header.Get("X-Tries"); got != want {
			t.Errorf("%s: %q, want %q", method, got, want)
		}
	}
	if got := bodiesOf(g, 3, "/surplus"); got != "okokok" {
		t.Errorf("bytes behind a reply reached a client: %s", got)
	}
}
