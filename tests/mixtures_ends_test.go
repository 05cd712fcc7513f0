package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

// The values in this file are nginx's, for mixtures of the kind that tests/confgen writes.

func TestCaptureAfterItsScriptOrBody(t *testing.T) {
	show := func(path, fields string) string {
		return `local r = ngx.location.capture("` + path + `") ngx.print(` + fields + `)`
	}
	runNgxCases(t, []ngxCase{
		{name: "a discarded body's length", lua: `ngx.req.discard_body() ` + show("/small", "r.status"), method: "POST", body: "too long", want: "413"},
		{name: "a type that a script set", lua: show("/typed", `r.status, r.header["Content-Type"], r.header.Filtered`), want: "401text/cssnil"},
		{name: "a type that a script removed", lua: show("/untyped", `r.header["Content-Type"]`), want: "text/plain"},
		{name: "444 after a header", lua: show("/closes", `r.status, r.header["Content-Type"]`), want: "444text/plain"},
	}, `location /small { client_max_body_size 4; return 200; }
		location /untyped { content_by_lua_block { ngx.header.content_type = nil ngx.print("x") } }
		location /typed {
			content_by_lua_block { ngx.header.content_type = "text/css" ngx.exit(401) }
			header_filter_by_lua_block { ngx.header.Filtered = "yes" }
		}
		location /closes { content_by_lua_block { ngx.header.A = "a" ngx.exit(444) } }`)
}

func TestValuesThatNginxKeepsApart(t *testing.T) {
	const twice = `local first = ngx.var.%s ngx.req.set_uri_args("b") ngx.print(first, ngx.var.%s)`
	runNgxCases(t, []ngxCase{
		{name: "a map that only Lua reads", lua: strings.ReplaceAll(twice, "%s", "unused"), rest: "?a", want: "ab"},
		{name: "a map that a directive reads", conf: `add_header X $used;`, lua: strings.ReplaceAll(twice, "%s", "used"), rest: "?a", want: "aa"},
		{name: "a cookie that the check adds", conf: `auth_request /adds;`, lua: `ngx.print(ngx.var.cookie_c, ngx.req.get_headers().cookie)`, want: "nilc=1"},
		{name: "a malformed escape", conf: `rewrite ^ http://a/%41%zb%4zc%20% redirect;`, status: 302, reply: []string{"Location: http://a/Azbc%20"}},
		{
			name: "the last challenge", conf: `auth_basic one; auth_basic_user_file none; error_page 401 /second;`,
			status: 401, reply: []string{`WWW-Authenticate: Basic realm="one"|Lua`},
		},
		{name: "a time cleared early", conf: `alias conf/; rewrite_by_lua_block { ngx.header.last_modified = nil }`, method: "HEAD", rest: "nginx.conf", reply: []string{"Last-Modified: "}},
		{name: "a redirect before an upstream's", conf: `error_page 302 /away; return 302 /first;`, status: 302, reply: []string{"Location: /first|http://a/"}},
		{name: "an empty URI after no slash", conf: `alias conf; try_files /none $uri;`, status: 404, logs: `/html" failed`},
		{name: "a redirect before a script's", conf: `error_page 302 /leaves; return 302 /first;`, status: 302, reply: []string{"Location: /first|http://a/"}},
		{
			name: "a capture after a replaced response", lua: `ngx.say("x") ngx.location.capture("/moved")`,
			method: "HEAD", headers: []string{`If-Match: "other"`}, status: 412,
		},
		{name: "an empty URI", conf: `alias conf/; try_files /none $uri;`, status: 403},
	}, `location /adds { content_by_lua_block { ngx.req.set_header("Cookie", "c=1") ngx.exit(ngx.var.cookie_c and 204 or 403) } }
		location /away { proxy_redirect off; proxy_pass http://127.0.0.1:{{port}}/moved; }
		location /leaves { content_by_lua_block { ngx.redirect("http://a/") } }
		location /moved { return 302 http://a/; }
		location /second { auth_basic two; auth_basic_user_file none; header_filter_by_lua_block { ngx.header["WWW-Authenticate"] = "Lua" } }`,
		`map $args $unused { default $args; } map $args $used { default $args; }`)
}

func TestRequestsThatEndWithNoReply(t *testing.T) {
	t.Parallel()
	const refuses = ` return 200; header_filter_by_lua_block { ngx.exit(403) }`
	g := harness.Start(t, harness.Server(`
		location /fails { content_by_lua_block { ngx.say("early") error("failed") } }
		location /flushes { content_by_lua_block { ngx.say("early") ngx.flush() error("failed") } }
		location /captures { content_by_lua_block { ngx.location.capture("/closes") ngx.say("after") } }
		location /closes { return 444; }
		location /check-fails { auth_request /error; }
		location /error { content_by_lua_block { ngx.exit(ngx.ERROR) } }
		location /captures-replaced { content_by_lua_block { ngx.say(ngx.location.capture("/replaced").status) } }
		location /replaced { content_by_lua_block { ngx.say("x") } header_filter_by_lua_block { ngx.exit(503) } }
		location /ok { return 200 ok; }
		location /to-proxy { error_page 403 /proxy;`+refuses+` }
		location /proxy { proxy_pass http://127.0.0.1:{{port}}/ok; }
		location /to-check { error_page 403 /check;`+refuses+` }
		location /check { auth_request /ok; }
		location /to-capture { error_page 403 /asks;`+refuses+` }
		location /asks { content_by_lua_block { ngx.say(ngx.location.capture("/ok").body) } }`))
	send := func(path string) string {
		return g.Raw("GET " + path + " HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
	}
	for _, path := range []string{"/fails", "/captures", "/to-proxy", "/to-check", "/to-capture", "/check-fails", "/captures-replaced"} {
		if got := send(path); got != "" {
			t.Errorf("%s: got %q, want the connection closed", path, got)
		}
	}
	if got := send("/flushes"); !strings.HasSuffix(got, "early\n\r\n") {
		t.Errorf("got %q, want what was flushed and no more", got)
	}
}

func TestLengthOfChunksThatAreNotPassedOn(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /length { return 200 "[$http_content_length]"; }
		location /proxy { proxy_pass http://127.0.0.1:{{port}}/length; }
		location /small { client_max_body_size 2; error_page 413 /proxy; proxy_pass http://127.0.0.1:{{port}}/length; }
		location /checked { set $seen ""; auth_request /check; content_by_lua_block { ngx.print(ngx.var.seen) } }
		location /check { content_by_lua_block { ngx.var.seen = ngx.location.capture("/proxy").body } }
		location /type { add_header Content-Type other; add_trailer X-T "[$sent_http_content_type]"; return 200 text; }`))
	for path, want := range map[string]string{"/small": "[0]", "/checked": "[0]", "/type": "[text/plain]"} {
		got := g.Raw("POST " + path + " HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nfour\r\n0\r\n\r\n")
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", path, got, want)
		}
	}
}
