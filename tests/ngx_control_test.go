package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestNgxRedirect(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "a path stays relative", lua: `ngx.redirect("/next?a=1")`, status: 302, reply: []string{"Location: /next?a=1"}},
		{name: "a URL", lua: `ngx.redirect("https://a.test/", 301)`, status: 301, reply: []string{"Location: https://a.test/"}},
		{name: "303", lua: `ngx.redirect("x", ngx.HTTP_SEE_OTHER)`, status: 303, reply: []string{"Location: x"}},
		{name: "307", lua: `ngx.redirect("/x", 307)`, method: "POST", body: "unread", status: 307},
		{name: "308", lua: `ngx.redirect("/x", "308")`, status: 308, reply: []string{"Content-Type: text/html"}},
		{
			name: "keeps headers", lua: `ngx.header["Set-Cookie"] = {"a=1", "b=2"} ngx.redirect("/x")`,
			status: 302, reply: []string{"Set-Cookie: a=1|b=2"},
		},
		{name: "passes pcall", lua: `pcall(ngx.redirect, "/x") ngx.say("went on")`, status: 302},
		{name: "from rewrite", conf: `rewrite_by_lua_block { ngx.redirect("/r") }`, lua: `ngx.say(1)`, status: 302, reply: []string{"Location: /r"}},
		{name: "from access", conf: `access_by_lua_block { ngx.redirect("/a") }`, lua: `ngx.say(1)`, status: 302, reply: []string{"Location: /a"}},
		{name: "from a light thread", lua: `ngx.thread.spawn(function() ngx.redirect("/t") end) ngx.sleep(60)`, status: 302},
		{
			name: "meets error_page", conf: `error_page 302 = /show;`, lua: `ngx.redirect("/x")`,
			status: 302, want: "GET /show nil true nil",
		},
		{name: "another status", lua: `ngx.redirect("/x", 200)`, status: 500, logs: "and ngx.HTTP_TEMPORARY_REDIRECT are allowed"},
		{
			name: "a line break", lua: `ngx.redirect("/x\r\nSet-Cookie: a=1")`, status: 500, reply: []string{"Set-Cookie: "},
			logs: `unsafe byte "0x0d" in redirect uri "/x\x0D\x0ASet-Cookie: a=1"`,
		},
		{
			name: "too late", lua: `ngx.print("a") ngx.print(select(2, pcall(ngx.redirect, "/x")))`,
			want: "aattempt to call ngx.redirect after sending out the headers",
		},
		{
			name: "in a subrequest", lua: `local r = ngx.location.capture("/moved") ngx.print(r.status, r.header.Location)`,
			want: "302/elsewhere",
		},
	}, showLocations+`location /moved { content_by_lua_block { ngx.redirect("/elsewhere") } }`)
}

const showLocations = `
	location /show {
		content_by_lua_block { ngx.print(ngx.req.get_method(), " ", ngx.var.uri, " ", ngx.var.args, " ", ngx.req.is_internal(), " ", ngx.ctx.mark) }
	}
	location @named { content_by_lua_block { ngx.print("named ", ngx.var.args) } }
`

func TestNgxExit(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "a page", lua: `ngx.exit(404)`, status: 404, reply: []string{"Content-Type: text/html"}},
		{name: "no content", lua: `ngx.exit(204)`, status: 204},
		{name: "the script's own body", lua: `ngx.status = 410 ngx.print("gone") ngx.exit(410)`, status: 410, want: "gone"},
		{
			name: "too late", lua: `ngx.print("ok") ngx.exit(500)`, want: "ok",
			logs: "attempt to set status 500 via ngx.exit after sending out the response status 200",
		},
		{name: "OK goes on", conf: `access_by_lua_block { ngx.exit(ngx.OK) }`, lua: `ngx.print("content")`, want: "content"},
		{name: "200 does not", conf: `rewrite_by_lua_block { ngx.exit(200) }`, lua: `ngx.print("content")`},
		{name: "output ends the request", conf: `access_by_lua_block { ngx.print("denied") }`, lua: `ngx.print("secret")`, want: "denied"},
		{name: "a guard under pcall", conf: `access_by_lua_block { pcall(ngx.exit, 403) }`, lua: `ngx.print("secret")`, status: 403},
		{name: "a failed guard", conf: `access_by_lua_block { error("oops") }`, lua: `ngx.print("secret")`, status: 500, logs: "oops"},
		{name: "a missing file", conf: `content_by_lua_file absent.lua;`, status: 404, logs: "failed to load external Lua file"},
		{
			name: "from a header filter", conf: `header_filter_by_lua_block { return ngx.exit(403) }`, lua: `ngx.print("secret")`,
			status: 403, reply: []string{"Content-Type: text/html"},
		},
		{name: "in the wrong phase", conf: `log_by_lua_block { ngx.exit(0) }`, lua: `return`, logs: "API disabled in the context of log_by_lua*"},
	}, "")
}

func TestNgxExec(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{name: "forgets ctx", lua: `ngx.ctx.mark = 1 ngx.exec("/show?a=1", {b = "x y"})`, want: "GET /show a=1&b=x%20y true nil"},
		{name: "named", lua: `ngx.exec("@named")`, rest: "?kept", want: "named kept"},
		{name: "unsafe", lua: `ngx.exec("/../etc")`, status: 500, logs: "unsafe uri"},
		{name: "a cycle", lua: `ngx.exec(ngx.var.uri)`, status: 500, logs: "rewrite or internal redirection cycle"},
		{name: "a jump", conf: `rewrite_by_lua_block { ngx.req.set_uri("/show", true) }`, rest: "?q", want: "GET /show q true nil"},
		{name: "no jump from content", lua: `ngx.req.set_uri("/show", true)`, status: 500, logs: "API disabled in the context of content_by_lua*"},
	}, showLocations)
}

func TestNgxPhases(t *testing.T) {
	const note = `_by_lua_block { ngx.ctx.seen = (ngx.ctx.seen or "") .. ngx.get_phase() .. " " }`
	runNgxCases(t, []ngxCase{
		{
			name: "in order", conf: "access" + note + "rewrite" + note + "set_by_lua_block $p { return ngx.get_phase() }" +
				`header_filter_by_lua_block { ngx.header.seen = ngx.ctx.seen .. ngx.get_phase() }
				log_by_lua_block { ngx.log(ngx.WARN, "logged ", ngx.status, " ", ngx.ctx.seen) }`,
			lua: `ngx.print(ngx.var.p)`, want: "set", reply: []string{"Seen: rewrite access header_filter"}, logs: "logged 200 rewrite access",
		},
		{
			name: "set among the rewrite directives", conf: `set $a 2; set_by_lua $b 'return ngx.arg[1] * ngx.arg[2]' $a 21; set $a "<$b>";`,
			lua: `ngx.print(ngx.var.a)`, want: "<42>",
		},
		{name: "a failed set", conf: `set_by_lua_block $b { ngx.say(1) }`, status: 500, logs: "failed to run set_by_lua*"},
		{
			name: "a body filter", conf: `body_filter_by_lua_block { ngx.arg[1] = {"[", ngx.arg[1]:upper(), ngx.arg[2] and "." or "", "]"} }`,
			lua: `ngx.print("a") ngx.print("b")`, want: "[A][B][.]",
		},
		{name: "an early end", conf: `body_filter_by_lua_block { ngx.arg[2] = true }`, lua: `ngx.print("a") ngx.print("b")`, want: "a"},
		{
			name: "a filter runs inside the print", conf: `body_filter_by_lua_block { ngx.ctx.n = (ngx.ctx.n or 0) + 1 }`,
			lua: `ngx.print("a") ngx.print(ngx.ctx.n)`, want: "a1",
		},
		{name: "server_rewrite", lua: `ngx.print(ngx.ctx.first)`, want: "server_rewrite"},
	}, `server_rewrite_by_lua_block { ngx.ctx.first = ngx.get_phase() }`)
}

// nginx 1.22 with lua-nginx-module 0.10.23 has none of these.
func TestNgxLaterAdditions(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{
			name: "precontent follows try_files", conf: `precontent_by_lua_block { ngx.print(ngx.get_phase()) } try_files /absent /show;`,
			want: "GET /show  true nil",
		},
		{name: "precontent", conf: `precontent_by_lua_block { ngx.ctx.p = ngx.get_phase() }`, lua: `ngx.print(ngx.ctx.p)`, want: "precontent"},
		{name: "part of a body", method: "POST", body: "abcdef", lua: `ngx.req.read_body() ngx.print(ngx.req.get_body_data(2))`, want: "ab"},
		{name: "set_status", lua: `require("ngx.resp").set_status(299, "Fine") ngx.print(ngx.status)`, status: 299, want: "299"},
		{name: "a subrequest's headers", lua: `ngx.print(ngx.location.capture("/header", {headers = {["X-A"] = 1}}).body)`, want: "1"},
	}, showLocations+`location /header { return 200 $http_x_a; }`)
}

// nginx would run the content handler too, since it holds the head back for HTTP/1.0.
func TestOutputOfAGuardEndsAnHTTP10Request(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / {
		access_by_lua_block { ngx.status = 401 ngx.print("denied") }
		content_by_lua_block { ngx.print("secret") }
	}`))
	if reply := g.Raw("GET / HTTP/1.0\r\n\r\n"); !strings.HasSuffix(reply, "\r\n\r\ndenied") {
		t.Errorf("got %q", reply)
	}
}
