package tests

import (
	"io"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestVariablesKeepTheirFirstValue(t *testing.T) {
	const change = `rewrite_by_lua_block {
		ngx.req.set_header("X-Tag", "new") ngx.req.set_header("Via", "new") ngx.req.set_header("Cookie", "c=new")
		ngx.req.set_header("Host", "new") ngx.req.set_uri_args("a=new")
	} add_header X-Later "$http_x_tag $http_via $cookie_c $host $arg_a";`
	const show = `ngx.print(ngx.var.http_x_tag, " ", ngx.var.http_via, " ", ngx.var.cookie_c)`
	const args = `ngx.print(tostring(ngx.var.args))`
	old := []string{"X-Tag: old", "Via: old", "Cookie: c=old"}
	runNgxCases(t, []ngxCase{
		{
			name: "read before the change", conf: `set $v "$http_x_tag $http_via $cookie_c $host $arg_a";` + change, lua: show,
			rest: "?a=old", headers: old, want: "new old new", reply: []string{"X-Later: old old old new new"},
		},
		{name: "not read before it", conf: change, lua: show, headers: old, want: "new new new", reply: []string{"X-Later: new new new new new"}},
		{name: "absence is kept too", conf: `set $v $http_via;` + change, lua: `ngx.print(tostring(ngx.var.http_via))`, want: "nil"},
		{
			name: "one that the configuration never uses", want: "nil new",
			lua: `local old = ngx.var.content_type ngx.req.set_header("Content-Type", "new") ngx.print(tostring(old), " ", ngx.var.content_type)`,
		},
		{
			name: "an address read before real_ip", conf: `set_real_ip_from 127.0.0.1; set $v $remote_addr; deny 127.0.0.1;`,
			lua: `ngx.print(ngx.var.remote_addr)`, headers: []string{"X-Real-IP: 192.0.2.1"}, want: "127.0.0.1",
		},
		{name: "no query", conf: `rewrite ^ /x? break;`, lua: args, want: "nil"},
		{name: "a dropped query", conf: `rewrite ^ /x? break;`, lua: args, rest: "?a"},
		{name: "an emptied query", lua: `ngx.req.set_uri_args({}) ` + args},
		{name: "a query set to nil", lua: `ngx.var.args = nil ` + args, rest: "?a", want: "nil"},
	}, "")
}

func TestContentTypesWithParameters(t *testing.T) {
	const mark = `more_set_headers -t text/plain "X-Plain: yes"; charset utf-8;`
	const pass = mark + `proxy_pass http://127.0.0.1:$server_port/typed;`
	typed := func(value string) []string { return []string{"X-Type: " + value} }
	reply := func(plain, value string) []string { return []string{"X-Plain: " + plain, "Content-Type: " + value} }
	runNgxCases(t, []ngxCase{
		{name: "an upstream's bare type", conf: pass, headers: typed("text/plain"), reply: reply("yes", "text/plain; charset=utf-8")},
		{name: "its charset", conf: pass, headers: typed("text/plain;Charset=x"), reply: reply("yes", "text/plain;Charset=x")},
		{name: "its other parameters", conf: pass, headers: typed("text/plain; a=1; charset=x"), reply: reply("", "text/plain; a=1; charset=x")},
		{
			name: "its charset outlasts its type", conf: pass + `header_filter_by_lua_block { ngx.header.content_type = "text/css" }`,
			headers: typed(`text/plain; charset="x"`), reply: reply("yes", "text/css; charset=x"),
		},
		{name: "a script's", conf: mark, lua: `ngx.header.content_type = "text/plain; a=1"`, reply: reply("yes", "text/plain; a=1")},
		{name: "default_type", conf: mark + `default_type "text/plain; a=1"; return 200 "";`, reply: reply("", "text/plain; a=1")},
		{name: "a 204 keeps added fields", conf: `add_header Content-Length 0; return 204;`, status: 204, reply: []string{"Content-Length: " + harness.ByEngine("0", "")}},
	}, `location /typed { content_by_lua_block { ngx.header.content_type = ngx.var.http_x_type } }`)
}

func TestStateAcrossLocations(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("html/site/home.txt", "home")
	g.Start(harness.Server(echoing + `
		rewrite ^/was/(.*) /$1 break;
		location /to/ { proxy_pass http://127.0.0.1:{{port}}/echo/; }
		location /echo/kept/ { if ($http_x_role) { return 200 $request_uri; } proxy_set_header X-Role 1; proxy_pass http://127.0.0.1:{{port}}/other/; }
		location /files/ { alias html/site/; try_files $uri /files/$arg_else; }
		location /moved { more_set_headers "Location: /there"; return 301 /here; }
		location /outer/ {
			proxy_pass http://127.0.0.1:{{port}}/inside/;
			location /outer/inner { proxy_pass http://127.0.0.1:{{port}}/away; }
		}
		location /away { add_header Set-Cookie "a=1; Path=/x" always; add_header Set-Cookie "path=p" always; return 302 /inside/page; }
		location /after { proxy_intercept_errors on; error_page 302 = /report; proxy_pass http://127.0.0.1:{{port}}/away; }
		location /report { return 200 "[$proxy_host$proxy_port] $upstream_cookie_path $upstream_cookie_a"; }`))
	checkVisits(t, g, []visit{
		{"/to/x", 200, "/echo/x role= body=", ""},
		{"/was/echo/kept/x", 200, "/echo/kept/x", ""},
		{"/files/home.txt", 200, "home", ""},
		{"/was/files/home.txt", 500, anyBody, ""},
		{"/files/none?else=/report", 200, "[]  ", ""},
		{"/moved", 301, anyBody, "Location: http://127.0.0.1:{{port}}/there"},
		{"/outer/inner", 302, anyBody, "Location: http://127.0.0.1:{{port}}/outer/page"},
		{"/after", 200, "[] p 1", ""},
	})
}

func TestSecondPassOfUnbufferedUpload(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(echoing+`
		client_body_buffer_size 16k; proxy_request_buffering off; proxy_http_version 1.1; proxy_intercept_errors on;
		location /full { content_by_lua_block { ngx.req.read_body() ngx.exit(507) } }
		location /again { error_page 507 = @again; proxy_pass http://127.0.0.1:{{port}}/full; }
		location /script { error_page 507 = @script; proxy_pass http://127.0.0.1:{{port}}/full; }
		location /page { error_page 507 = @page; proxy_pass http://127.0.0.1:{{port}}/full; }
		location /unreached { error_page 502 = @size; proxy_pass http://127.0.0.1:{{port_closed}}; }
		location /limited { error_page 507 = @limited; proxy_pass http://127.0.0.1:{{port}}/full; }
		location @limited { client_max_body_size 2; proxy_pass http://127.0.0.1:$server_port/echo/; }
		location /size { content_by_lua_block { ngx.req.read_body() ngx.print(ngx.var.content_length) } }
		location @again { proxy_pass http://127.0.0.1:$server_port/echo/; }
		location @size { proxy_pass http://127.0.0.1:$server_port/size; }
		location @script { content_by_lua_block { ngx.req.read_body() ngx.print(ngx.req.get_body_data()) } }
		location @page { proxy_pass_request_body off; proxy_pass http://127.0.0.1:$server_port/echo/; }`))
	for _, body := range []string{"short", strings.Repeat("longer than one read ", 500)} {
		g.Do("PUT", "/again", body).Expect(200, "/echo/ role= body="+body)
		g.Do("PUT", "/script", body).Expect(200, body)
	}
	large := strings.Repeat("x", 100000)
	for _, path := range []string{"/again", "/script"} {
		if got := g.Do("PUT", path, large); got.Status != 500 {
			t.Errorf("%s: got %d for a body that is gone", path, got.Status)
		}
	}
	g.WaitLog("passed on without buffering, and cannot be read again")
	g.Do("PUT", "/page", large).Expect(200, "/echo/ role= body=")
	g.Do("PUT", "/unreached", large).Expect(200, "100000")
	// Waiting for the 100 makes sure that the body is streamed, and not stored.
	conn, interim := g.Dial(), make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n"))
	_, _ = io.WriteString(conn, "PUT /limited HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n")
	_, _ = io.ReadFull(conn, interim)
	_, _ = io.WriteString(conn, "3\r\nabc\r\n0\r\n\r\n")
	if reply, _ := io.ReadAll(conn); !strings.HasPrefix(string(reply), "HTTP/1.1 413") {
		t.Errorf("a body beyond the second location's limit: got %.40q", reply)
	}
	chunked := g.Raw("PUT /again HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")
	if !strings.Contains(chunked, "body=abc") {
		t.Errorf("a chunked body: got %q", chunked)
	}
}

func TestUpstreamSeenByScripts(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /ok { return 200; }
		location /retry { proxy_pass http://chosen/ok; }
		location /switch { content_by_lua_block { ngx.status = 101 ngx.send_headers() ngx.flush(true) ngx.req.socket(true):send("x") } }
		location /tunnel {
			proxy_http_version 1.1; proxy_set_header Upgrade any; proxy_pass http://127.0.0.1:{{port}}/switch;
			body_filter_by_lua_block { ngx.log(ngx.ERR, "last: ", ngx.arg[2]) }
		}`, `upstream chosen { server 127.0.0.1:{{port_closed}}; balancer_by_lua_block {
			local balancer = require "ngx.balancer"
			ngx.log(ngx.ERR, "so far: [", ngx.var.upstream_status, "]")
			balancer.set_more_tries(1)
			balancer.set_current_peer("127.0.0.1", balancer.get_last_failure() and {{port}} or {{port_closed}})
		} }`))
	g.Get("/retry").Expect(200, "")
	g.WaitLog(`(?s)so far: \[-\].*so far: \[502 : \]`)
	if got := g.Raw("GET /tunnel HTTP/1.1\r\nHost: a\r\nUpgrade: any\r\n\r\n"); !strings.HasSuffix(got, "\r\n\r\nx") {
		t.Errorf("the tunnel gave %q", got)
	}
	g.WaitLog("last: true")
}

func TestUnusedLogFormatCachesNothing(t *testing.T) {
	t.Parallel()
	const script = `location / { content_by_lua_block {
		local before = ngx.var.http_referer
		ngx.req.set_header("Referer", "new")
		ngx.print(before, " ", ngx.var.http_referer)
	} }`
	for format, want := range map[string]string{"short": "old new", "combined": "old old"} {
		g := harness.Start(t, harness.Server(script, "log_format short $status; access_log logs/access.log "+format+";"))
		g.Get("/", "Referer: old").Expect(200, want)
	}
}
