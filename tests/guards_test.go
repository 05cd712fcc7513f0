package tests

import (
	"encoding/base64"
	"io"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func basicHeader(credentials string) string {
	return "\nAuthorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func TestAccessRules(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("conf/users", "#ann:{PLAIN}old\r\nann:{PLAIN}secret:Ann\r\nlocked:!\nbob:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=")
	g.Start(harness.Server(`
		set_real_ip_from 127.0.0.0/8; set_real_ip_from 10.0.0.0/8; real_ip_header X-Forwarded-For; real_ip_recursive on;
		allow 192.0.2.0/24; allow 2001:db8::/32; deny all;
		auth_basic_user_file users;
		location /net { echo $remote_addr $realip_remote_addr; }
		location /own { deny 192.0.2.1; echo own; }
		location /basic { allow all; auth_basic "the realm"; echo $remote_user; }
		location /nofile { allow all; auth_basic x; auth_basic_user_file none; echo in; }
		location /any { satisfy any; auth_basic x; echo in; }
		location /read { allow all; limit_except GET { auth_basic x; } echo in; }`))
	const from = "\nX-Forwarded-For: "
	checkVisits(t, g, []visit{
		{"/net", 403, anyBody, ""},
		{"/net" + from + "198.51.100.1, 192.0.2.7:99, 10.0.0.1", 200, "192.0.2.7 127.0.0.1\n", ""},
		{"/net" + from + "192.0.2.7, 198.51.100.1", 403, anyBody, ""},
		{"/net" + from + "192.0.2.7, junk", 403, anyBody, ""},
		{"/net" + from + "2001:db8::1", 200, "2001:db8::1 127.0.0.1\n", ""},
		{"/own", 200, "own\n", ""},
		{"/own" + from + "::ffff:192.0.2.1", 403, anyBody, ""},
		{"/basic", 401, anyBody, `WWW-Authenticate: Basic realm="the realm"`},
		{"/basic" + basicHeader("ann:secret"), 200, "ann\n", ""},
		{"/basic" + basicHeader("bob:secret"), 200, "bob\n", ""},
		{"/basic" + basicHeader("ann:old"), 401, anyBody, ""},
		{"/basic" + basicHeader("#ann:old"), 401, anyBody, ""},
		{"/basic" + basicHeader("an:secret"), 401, anyBody, ""},
		{"/basic" + basicHeader("locked:!"), 401, anyBody, ""},
		{"/nofile" + basicHeader("ann:secret"), 403, anyBody, ""},
		{"/any", 401, anyBody, ""},
		{"/any" + from + "192.0.2.7", 200, "in\n", "WWW-Authenticate:"},
		{"/any" + basicHeader("ann:secret"), 200, "in\n", ""},
		{"/read", 200, "in\n", ""},
		{"PUT /read", 401, anyBody, ""},
	})
	g.WaitLog(`access forbidden by rule, client: 198\.51\.100\.1`)
	g.WaitLog(`user "ann": password mismatch`)
	harness.Refused(t, harness.Server(`deny 10.0.0;`), `invalid parameter "10.0.0"`)
}

func TestAuthRequest(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location / {
			auth_request /auth; auth_request_set $who $upstream_http_x_who; auth_request_set $verdict $upstream_status;
			echo_read_request_body; echo $who $verdict $request_body;
		}
		location = /auth {
			internal; proxy_pass http://127.0.0.1:{{port}}/judge;
			proxy_pass_request_body off; proxy_set_header Content-Length "";
		}
		location = /judge {
			add_header X-Who ann; add_header WWW-Authenticate Token always;
			if ($http_x_token = good) { return 200 unseen; }
			if ($http_x_token = bad) { return 403; }
			if ($http_x_token = odd) { return 302 /elsewhere; }
			if ($http_x_token = dead) { return 444; }
			return 401;
		}`))
	checkVisits(t, g, []visit{
		{"/", 401, anyBody, "WWW-Authenticate: Token"},
		{"/\nX-Token: bad", 403, anyBody, "WWW-Authenticate:"},
		{"/\nX-Token: odd", 500, anyBody, ""},
		{"/\nX-Token: dead", 500, anyBody, ""},
	})
	g.Do("POST", "/", "kept", "X-Token: good").Expect(200, "ann 200 kept\n")
}

func TestLimitRequests(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		add_header X-Limit $limit_req_status always;
		location /burst { limit_req zone=slow burst=1 nodelay; limit_req_status 429; echo ok; }
		location /dry { limit_req zone=slow; limit_req_dry_run on; echo ok; }
		location /both { limit_req zone=other; limit_req zone=slow; echo ok; }
		location /delay { limit_req zone=quick burst=1000; echo ok; }`, `
		limit_req_zone $arg_k zone=slow:32k rate=1r/m;
		limit_req_zone $arg_j zone=other:32k rate=1r/m;
		limit_req_zone $arg_k zone=quick:32k rate=20r/s;`))
	checkVisits(t, g, []visit{
		{"/burst?k=a", 200, "ok\n", "X-Limit: PASSED"},
		{"/burst?k=a", 200, "ok\n", "X-Limit: PASSED"},
		{"/burst?k=a", 429, anyBody, "X-Limit: REJECTED"},
		{"/burst?k=b", 200, "ok\n", ""},
		{"/burst", 200, "ok\n", "X-Limit:"},
		{"/dry?k=a", 200, "ok\n", "X-Limit: REJECTED_DRY_RUN"},
		{"/both?k=a&j=a", 503, anyBody, ""},
		{"/both?k=c&j=a", 200, "ok\n", ""}, // the refusal cost nothing in the other zone
	})
	g.WaitLog(`\[error\] .* limiting requests, excess: \d\.\d{3} by zone "slow"`)
	harness.Eventually(t, "a delay", func() bool { return g.Get("/delay?k=a").Header.Get("X-Limit") == "DELAYED" })
	g.WaitLog(`\[warn\] .* delaying request, excess: \d\.\d{3}, by zone "quick"`)
	checkRefusals(t, harness.HTTP,
		`limit_req zone=none;`, `zero size shared memory zone "none"`,
		`limit_req_zone $uri zone=a:1k rate=1r/s;`, `zone "zone=a:1k" is too small`,
		`limit_req_zone $uri zone=a:1m rate=1r/h;`, `invalid rate "rate=1r/h"`)
}

func TestLimitsOutliveAReload(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /rate { limit_req zone=rate; echo ok; }
		location /held { limit_conn open 1; echo_read_request_body; echo ok; }`, `
		limit_req_zone $arg_k zone=rate:32k rate=1r/m;
		limit_conn_zone $binary_remote_addr zone=open:32k;`))
	g.Get("/rate?k=a").Expect(200, "ok\n")
	conn := g.Dial()
	_, _ = io.WriteString(conn, "POST /held HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n")
	if _, err := conn.Read(make([]byte, 100)); err != nil {
		t.Fatal(err)
	}
	g.Reload()
	checkVisits(t, g, []visit{{"/rate?k=a", 503, anyBody, ""}, {"/held", 503, anyBody, ""}})
	g.WaitLog(`limiting connections by zone "open"`)
	_ = conn.Close()
	harness.Eventually(t, "a free place", func() bool { return g.Get("/held").Status == 200 })

	// A full zone forgets its oldest keys.
	for length := range 20 {
		g.Get("/rate?k=" + strings.Repeat("x", 3000+length))
	}
	g.Get("/rate?k=a").Expect(200, "ok\n")
}
