package tests

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// Under TLS and HTTP/2 no write can be tried without waiting, so a script's output takes another way.
func TestLuaHandlersOverTLSAndHTTP2(t *testing.T) {
	t.Parallel()
	for _, major := range []int{1, 2} {
		g := harness.New(t)
		g.WriteCert("site", harness.NewCert(t, "127.0.0.1"))
		g.Start(harness.Server(`
			listen 127.0.0.1:{{port_tls}} ssl http2;
			ssl_certificate site.crt;
			ssl_certificate_key site.key;
			lua_check_client_abort on;
			log_by_lua_block { ngx.log(ngx.WARN, ngx.var.uri, " ended") }
			location /flush { content_by_lua_block { ngx.print("early") ngx.flush() ngx.sleep(600) } }
			location /wait { content_by_lua_block { ngx.print("early") ngx.flush(true) ngx.sleep(600) } }
			location /body {
				content_by_lua_block {
					ngx.req.read_body()
					ngx.print(ngx.req.http_version() >= 2 and 2 or 1, ngx.location.capture("/sub", {method = ngx.HTTP_POST}).body)
					ngx.eof()
				}
			}
			location /sub { content_by_lua_block { ngx.print(ngx.req.get_body_data()) } }`))
		transport := g.Client.Transport.(*http.Transport)
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP1(major == 1)
		transport.Protocols.SetHTTP2(major == 2)
		const site = "https://127.0.0.1:{{port_tls}}"
		body := strings.Repeat("b", 3000)
		g.Do("POST", site+"/body", body).Expect(200, string(rune('0'+major))+body)
		for _, path := range []string{"/flush", "/wait"} {
			if start := readStartAndLeave(t, g.Client, g.URL(site+path)); start != "early" {
				t.Errorf("HTTP/%d %s: got %q", major, path, start)
			}
			g.WaitLog(path + " ended")
		}
	}
}

func readStartAndLeave(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	ctx, leave := context.WithTimeout(t.Context(), harness.Patience)
	defer leave()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	start, _ := io.ReadAll(io.LimitReader(reply.Body, 5))
	return string(start)
}
