package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

// The values in this file are nginx's.

func TestWhatOneStepLeavesOfARequestForTheNext(t *testing.T) {
	client := []string{"X-User: client"}
	runNgxCases(t, []ngxCase{
		{name: "a header that the check removes", conf: `auth_request /removes;`, headers: client, lua: `ngx.print(ngx.var.http_x_user)`, want: "nil"},
		{name: "a header that the check sets again", conf: `auth_request /resets;`, headers: client, lua: `ngx.print(ngx.var.http_x_user ~= nil)`, want: "true"},
		{name: "no body, after a proxied pass", conf: `proxy_pass http://127.0.0.1:{{port}}/accel;`, want: "new"},
	}, `location /removes { content_by_lua_block { ngx.req.clear_header("X-User") ngx.exit(204) } }
		location /resets { content_by_lua_block { ngx.req.clear_header("X-User") ngx.req.set_header("X-User", "ann") ngx.exit(204) } }
		location /accel { add_header X-Accel-Redirect /replaces; return 200; }
		location /replaces { content_by_lua_block { ngx.req.set_body_data("new") ngx.print(ngx.req.get_body_data()) } }`)
}

func TestFilterRemovesTheTypeOfAFailedCapture(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "404", lua: `local r = ngx.location.capture("/fails") ngx.print(r.status, r.header["Content-Type"])`, want: "404nil"},
	}, `location /fails { return 404; header_filter_by_lua_block { ngx.header.content_type = nil } }`)
}

func TestLengthOfAChunkedBodyIsNotCachedWhileUnknown(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`set $early "[$content_length]"; add_header X-Length "$early$content_length" always;
		location /read { content_by_lua_block { ngx.req.read_body() ngx.print("x") } }
		location /discarded { return 404; }`))
	for path, want := range map[string]string{"/read": "[]5", "/discarded": "[]0"} {
		reply := g.Raw("POST " + path + " HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nsmall\r\n0\r\n\r\n")
		if !strings.Contains(reply, "X-Length: "+want+"\r\n") {
			t.Errorf("%s: got %q, want X-Length: %s", path, reply, want)
		}
	}
}
