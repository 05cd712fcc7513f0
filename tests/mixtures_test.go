package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

// The values in this file are nginx's, for mixtures of the kind that tests/confgen writes.

func TestContentHandlerOutlastsAnIf(t *testing.T) {
	const pass, last = `proxy_pass http://127.0.0.1:$server_port/ok;`, ` if ($args = "") {}`
	runNgxCases(t, []ngxCase{
		{name: "the location's", conf: pass + last, want: "ok"},
		{name: "an earlier if's proxy", conf: `if ($uri) {` + pass + `}` + last, status: 500, logs: "no upstream configuration"},
		{name: "an earlier if's script", conf: pass + `if ($uri) { content_by_lua_block { ngx.print("if") } }` + last, rest: "none", status: 404},
		{name: "its place is the location's script's", conf: `if ($uri) { content_by_lua_block { ngx.print("if") } }` + last, lua: `ngx.print("own")`, want: "own"},
		{name: "an earlier if's echo", conf: `if ($uri) { echo if; }` + last, rest: "none", status: 404},
	}, `location /ok { return 200 ok; }`)
}

func TestCaptureSeesWhatNginxShows(t *testing.T) {
	show := func(arguments, fields string) string {
		return `local r = ngx.location.capture(` + arguments + `) ngx.print(` + fields + `)`
	}
	runNgxCases(t, []ngxCase{
		{name: "a failure that a header filter hides", lua: show(`"/hidden"`, "r.status"), want: "403"},
		{name: "no default type", lua: show(`"/untyped"`, `r.header["Content-Type"]`), want: "nil"},
		{name: "no later filter", lua: show(`"/filtered"`, "r.body"), want: "text"},
		{name: "an empty return", lua: show(`"/empty"`, "r.truncated"), want: "true"},
		{name: "HEAD", lua: show(`"/filtered", {method = ngx.HTTP_HEAD}`, "r.truncated"), want: "true"},
		{name: "an unread body's length", lua: show(`"/length", {method = ngx.HTTP_POST}`, "r.body"), method: "POST", body: "four", want: "4"},
		{
			name: "its own body after the client's was discarded", method: "POST", body: "four", want: "413",
			lua: `ngx.req.discard_body() ` + show(`"/small", {method = ngx.HTTP_POST, body = "too long"}`, "r.status"),
		},
		{name: "a dropped body", lua: `ngx.req.read_body() ` + show(`"/replace"`, "r.status"), method: "POST", body: "four", want: "500"},
	}, `location /hidden { return 403; header_filter_by_lua_block { ngx.status = 200 } }
		location /untyped { lua_use_default_type off; return 404; }
		location /filtered { sub_filter_types *; sub_filter e E; return 200 text; }
		location /small { client_max_body_size 4; return 200; }
		location /empty { return 204; }
		location /length { return 200 $http_content_length; }
		location /replace { content_by_lua_block { ngx.req.read_body() ngx.req.set_body_data("x") } }`)
}

func TestStateThatDirectivesLeave(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "a match with no groups", conf: `if ($uri ~ (case)) {} if ($uri ~ case) { return 200 "[$1]"; }`, want: "[]"},
		{name: "return's own status", conf: `return 201 $status;`, status: 201, want: "201"},
		{
			name: "a redirecting rewrite", conf: `rewrite ^ /x redirect; header_filter_by_lua_block { ngx.header.internal = tostring(ngx.req.is_internal()) }`,
			status: 302, reply: []string{"Internal: true"},
		},
		{name: "a script's Location", lua: `ngx.header.location = "/a" ngx.redirect("/b")`, status: 302, reply: []string{"Location: /a|/b"}},
		{name: "a script's HEAD", conf: `gzip on; gzip_vary on; gzip_types *;`, lua: `ngx.say("x")`, method: "HEAD", reply: []string{"Vary: "}},
		{
			name: "a 304's type", conf: `more_set_headers -t text/plain "X-Plain: yes";`, lua: `ngx.say("x")`, headers: []string{"If-None-Match: *"},
			status: 304, reply: []string{"X-Plain: yes", "Content-Type: "},
		},
		{name: "the type that was sent", conf: `charset utf-8;`, lua: `ngx.send_headers() ngx.print(ngx.header.content_type)`, want: "text/plain; charset=utf-8"},
		{name: "the one look for an error page", conf: `error_page 404 http://a/; return 413; header_filter_by_lua_block { ngx.exit(404) }`, status: 404},
		{name: "a URI shorter than its location", conf: `root /; try_files /dev/ =404; proxy_pass http://127.0.0.1:{{port}}/adds;`, status: 500, logs: "URI is shorter"},
		{name: "a fallback's query", conf: `try_files /none /args;`, rest: "?a", want: "[]"},
		{
			name: "credentials that the check removes", conf: `auth_request /removes;`, lua: `ngx.print("[", ngx.var.http_authorization, "]")`,
			headers: []string{"Authorization: secret"}, want: "[]",
		},
		{name: "a folder that is a file", conf: `alias conf/nginx.conf;`, status: 500, logs: "is not a directory"},
		{name: "a header that the check adds", conf: `auth_request /adds;`, lua: `ngx.print(ngx.req.get_headers().added)`, want: "yes"},
	}, `location /removes { content_by_lua_block { ngx.req.clear_header("Authorization") } }
		location /args { content_by_lua_block { ngx.print("[", ngx.var.args, "]") } }
		location /adds { content_by_lua_block { ngx.req.set_header("Added", "yes") ngx.exit(ngx.req.get_headers().added and 403 or 204) } }`)
}

func TestMixturesOnTheWire(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /length { return 200 "[$content_length]"; }
		location /trailer { add_trailer X-T "[$sent_http_content_length]"; return 200 text; }
		location /twin/ { internal; proxy_pass http://127.0.0.1:{{port}}; }
		location = /twin/ {}
		location /conf/ { root .; autoindex on; }
		location /guarded { auth_request /refusing; }
		location /capturing { content_by_lua_block { ngx.say(ngx.location.capture("/refusing").status) } }
		location /refusing { return 404; header_filter_by_lua_block { ngx.exit(503) } }`))
	send := func(path, rest string) string {
		return g.Raw("GET " + path + " HTTP/1.1\r\nHost: a\r\nConnection: close\r\n" + rest + "\r\n")
	}
	for _, c := range []struct{ path, rest, want string }{
		{"/length", "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n", "\r\n\r\n[0]"},
		{"/twin", "", "301 Moved"},
		{"/trailer", "", "X-T: []\r\n"},
		{"/conf/", "", "Transfer-Encoding: chunked\r\n"},
	} {
		if got := send(c.path, c.rest); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", c.path, got, c.want)
		}
	}
	for _, path := range []string{"/guarded", "/capturing"} {
		if got := send(path, ""); got != "" {
			t.Errorf("%s: got %q, want the connection closed", path, got)
		}
	}
}
