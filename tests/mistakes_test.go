package tests

import (
	"os"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestCheckListsEverythingInOnePass(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	r := g.Check(`events {}
http {
    server {
        location / { perl hello::handler; }
        location /a { return 200 $geoip_city; }
        location /b {
            root html
            index a.html;
        }
    }
    resolvr 127.0.0.1;
    listen 80;
}
mail { server { listen 25; } }
`)
	want := g.Expand(strings.ReplaceAll(`nginx: [emerg] "perl" directive is not supported: scripts are Lua in FILE:4
nginx: [emerg] unknown "geoip_city" variable in FILE:5
nginx: [emerg] invalid number of arguments in "root" directive in FILE:8 (is a ";" missing after "html" on line 7?)
nginx: [emerg] unknown directive "resolvr" in FILE:11 (did you mean "resolver"?)
nginx: [emerg] "listen" directive is not allowed here in FILE:12 (it belongs in: server, server in stream)
nginx: [emerg] "mail" directive is not supported: only HTTP, TCP and UDP are served in FILE:14
nginx: configuration file FILE test failed
`, "FILE", "{{prefix}}/conf/nginx.conf"))
	if r.Code != 1 || r.Stderr != want {
		t.Errorf("exit status %d and:\n%swant:\n%s", r.Code, r.Stderr, want)
	}
}

func TestMissingSemicolonIsNamed(t *testing.T) {
	t.Parallel()
	for inside, after := range map[string]string{
		"listen 127.0.0.1:1\n server_name a;":                         "127.0.0.1:1",
		"root html\n location / { }":                                  "html",
		"location / { set $a 1\n content_by_lua_block { t = {#t} } }": "1",
		"location / { internal\n return 200; }":                       "internal",
		"location / { return 200\n }":                                 "200",
	} {
		harness.Refused(t, harness.Server(inside), `(is a ";" missing after "`+after+`" on line 1?)`)
	}
	// nginx takes this as three names, so it loads, but not in silence.
	r := harness.New(t).Check(harness.Server("server_name a\n deny all;"))
	if r.Code != 0 {
		t.Errorf("exit status %d", r.Code)
	}
	mustContain(t, r.Stderr, `[warn] "server_name" directive takes another directive as arguments in `, `missing after "a" on line 1?`)
}

func TestAFileThatIsNoConfigurationIsCutShort(t *testing.T) {
	t.Parallel()
	harness.Refused(t, strings.Repeat("nonsense;\n", 100_000), "stopped after 500 mistakes")
}

func TestDebiansStockConfigurationLoads(t *testing.T) {
	t.Parallel()
	stock, err := os.ReadFile("/etc/nginx/nginx.conf")
	if _, missing := os.Stat("/etc/nginx/modules-enabled"); err != nil || missing != nil {
		harness.Missing(t, "Debian's nginx-common is not installed")
	}
	g := harness.New(t)
	if r := g.Check(strings.ReplaceAll(string(stock), "/var/log/nginx/", "logs/")); r.Code != 0 {
		t.Error(r.Stderr)
	}
}

// These are the directives that OpenResty and its images come with.
func TestOpenRestysDefaultConfigurationServes(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("conf/mime.types", "types { text/html html; }")
	g.Write("html/index.html", "welcome")
	g.Start("worker_processes 1; pcre_jit on; load_module modules/ngx_http_lua_module.so; " + harness.Server(`
		server_name localhost;
		location / { root html; index index.html index.htm; }
		error_page 500 502 503 504 /50x.html;
		location = /50x.html { root html; }`, `
		include mime.types; include conf.d/*.conf; default_type application/octet-stream; sendfile on; keepalive_timeout 65;
		client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;`))
	g.Get("/").Expect(200, "welcome")
}
