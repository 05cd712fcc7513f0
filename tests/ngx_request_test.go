package tests

import (
	"strings"
	"testing"
)

func TestNgxVar(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{
			name: "reads", rest: "?a=1", headers: []string{"X-Id: 7", "Cookie: c=3"},
			lua:  `local v = ngx.var ngx.print(v.arg_a, v.HTTP_X_ID, v.cookie_c, v.arg_b, v.unknown, v[1])`,
			want: "173nilnilnil",
		},
		{
			name: "writes", conf: `set $x old;`,
			lua:  `ngx.var.x = 1.5 ngx.print(ngx.var.x) ngx.var.x = nil ngx.var.args = "q=2" ngx.print(ngx.var.x, ngx.var.arg_q)`,
			want: "1.5nil2",
		},
		{
			name: "computed names", rest: "?a1=x&a2=y&a999=z",
			lua: `for i = 1, 2000 do ngx.print(ngx.var["arg_a" .. i % 1000] or "") end`, want: "xyzxyz",
		},
		{name: "captures", conf: `location ~ /(\w)(\w)$ { content_by_lua_block { ngx.print(ngx.var[2], ngx.var[1], ngx.var[3]) } }`, rest: "ab", want: "banil"},
		{name: "undefined", lua: `ngx.var.nope = 1`, status: 500, logs: `variable "nope" not found for writing`},
		{name: "fixed", lua: `ngx.var.uri = "/"`, status: 500, logs: `variable "uri" not changeable`},
		{
			name: "not in a timer, which has its own ctx",
			lua: `local said
				ngx.ctx.mine = true
				ngx.timer.at(0, function() said = {tostring(ngx.ctx.mine), " ", (pcall(function() return ngx.var.uri end))} end)
				repeat ngx.sleep(0.001) until said
				ngx.print(said)`,
			want: "nil false",
		},
	}, "")
}

func TestNgxRequestHead(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{
			name: "get_headers", headers: []string{"My-Header: a", "My-Header: b"},
			lua:  `local h, raw = ngx.req.get_headers(), ngx.req.get_headers(0, true) ngx.print(h.my_header, h["MY-HEADER"][2], raw["my-header"], raw["My-Header"])`,
			want: "abbnilab",
		},
		{name: "a limit", headers: []string{"A: 1"}, lua: `ngx.print((select(2, ngx.req.get_headers(1))))`, want: "truncated"},
		{
			name: "edits", headers: []string{"A: 1", "B: 2"},
			lua: `ngx.req.set_header("a", {3, 4}) ngx.req.clear_header("B") require("ngx.req").add_header("A", 5)
				ngx.req.set_header("Host", "New.Test:80") ngx.req.set_header("C D", "x\r\ny")
				local h = ngx.req.get_headers() ngx.print(h.a, h.b, ngx.var.host, h["c%20d"])`,
			want: "345nilnew.testx%0D%0Ay",
		},
		{name: "a bad length", lua: `ngx.req.set_header("Content-Length", "x")`, status: 500, logs: "failed to set header"},
		{
			name: "arguments", rest: "?a=1&a=x+y&flag&=0",
			lua:  `local args = ngx.req.get_uri_args() ngx.req.set_uri_args("b=c d") ngx.print(args.a, args.flag, ngx.var.args)`,
			want: "1x ytrueb=c%20d",
		},
		{
			name: "method and version", method: "DELETE",
			lua:  `ngx.print(ngx.req.get_method()) ngx.req.set_method(ngx.HTTP_PATCH) ngx.print(ngx.var.request_method, ngx.req.http_version())`,
			want: "DELETEPATCH1.1",
		},
		{name: "raw_header", lua: `ngx.print(ngx.req.raw_header():sub(1, 4), ngx.req.raw_header(true):sub(1, 5))`, want: "GET Host:"},
		{name: "start_time", lua: `ngx.print(math.abs(ngx.now() - ngx.req.start_time()) < 60)`, want: "true"},
		{name: "an unsafe uri", lua: `ngx.req.set_uri("/a\n")`, status: 500, logs: `unsafe byte "0x0a" in uri "/a\x0A"`},
	}, "")
}

func TestNgxRequestBody(t *testing.T) {
	const readFile = `local function slurp() local f = assert(io.open(ngx.req.get_body_file())) return f:read("*a"), f:close() end `
	large := strings.Repeat("0123456789", 5000)
	runNgxCases(t, []ngxCase{
		{
			name: "in memory", method: "POST", body: "a=1&b=%41",
			lua:  `local before = ngx.req.get_body_data() ngx.req.read_body() ngx.print(before, ngx.req.get_body_data(), ngx.req.get_post_args().b)`,
			want: "nila=1&b=%41A",
		},
		{name: "lua_need_request_body", conf: `lua_need_request_body on;`, method: "PUT", body: "x", lua: `ngx.print(ngx.var.request_body)`, want: "x"},
		{
			name: "in a file", method: "POST", body: large,
			lua:  readFile + `ngx.req.read_body() ngx.print(ngx.req.get_body_data(), select(2, ngx.req.get_post_args()), (slurp()))`,
			want: "nilrequest body in temp file not supported" + large,
		},
		{
			name: "a replaced file goes", method: "POST", body: large,
			lua: `ngx.req.read_body() local old = ngx.req.get_body_file() ngx.req.set_body_data("new")
				ngx.print((io.open(old)), ngx.req.get_body_data(), ngx.var.http_content_length)`,
			want: "nilnew3",
		},
		{
			name: "built in pieces",
			lua: readFile + `ngx.req.read_body() ngx.req.init_body(4) ngx.req.append_body("abc") ngx.req.append_body("def") ngx.req.append_body("g")
				ngx.req.finish_body() ngx.print(ngx.var.http_content_length, (slurp()))`,
			want: "7abcdefg",
		},
		{
			name: "from a file",
			lua: `local path = ngx.config.prefix() .. "body" local f = io.open(path, "w") f:write("stored") f:close()
				ngx.req.read_body() ngx.req.set_body_file(path, true) ngx.print(ngx.req.get_body_file() == path, ngx.var.content_length)`,
			want: "true6",
		},
		{name: "discarded", method: "POST", body: large, lua: `ngx.req.discard_body() ngx.req.read_body() ngx.print(ngx.req.get_body_data())`, want: "nil"},
		{
			name: "cut by a new length", method: "POST", body: "abcdef",
			lua: `ngx.req.set_header("Content-Length", 2) ngx.req.read_body() ngx.print(ngx.req.get_body_data())`, want: "ab",
		},
		{name: "unread", lua: `ngx.req.set_body_data("x")`, status: 500, logs: "request body not read yet"},
	}, "")
}

func TestNgxCapture(t *testing.T) {
	runNgxCases(t, []ngxCase{
		{
			name: "a reply", lua: `local r = ngx.location.capture("/sub?a=1", {args = {b = 2}}) ngx.print(r.status, r.header.X, r.truncated, r.body)`,
			want: "201yzfalseGET a=1&b=2 nil true",
		},
		{name: "a body", lua: `ngx.print(ngx.location.capture("/sub", {method = ngx.HTTP_PUT, body = "own"}).body)`, want: "PUT nil own true"},
		{
			name: "the parent's body", method: "POST", body: "p",
			lua: `ngx.req.read_body()
				for _, options in ipairs{{}, {method = ngx.HTTP_POST}, {always_forward_body = true}} do
					ngx.say(ngx.location.capture("/sub", options).body)
				end`,
			want: "GET nil nil true\nPOST nil p true\nGET nil p true\n",
		},
		{
			name: "variables", conf: `set $v parent;`,
			lua: `for _, options in ipairs{{vars = {v = "given"}}, {copy_all_vars = true}, {share_all_vars = true}} do
					ngx.say(ngx.location.capture("/var", options).body, " ", ngx.var.v)
				end`,
			want: "given parent\nparent parent\nparent child\n",
		},
		{name: "ctx", lua: `local ctx = {} ngx.location.capture("/var", {ctx = ctx}) ngx.print(ctx.visited, ngx.ctx.visited)`, want: "truenil"},
		{name: "a status has no page", lua: `local r = ngx.location.capture("/absent") ngx.print(r.status, r.body)`, want: "404"},
		{
			name: "side by side", // each waits for the other
			lua:  `local a, b = ngx.location.capture_multi{{"/meet?a"}, {"/meet?b"}} ngx.print(a.body, b.body)`, want: "ab",
		},
		{name: "unsafe", lua: `ngx.location.capture("/a/../../b")`, status: 500, logs: "unsafe uri in argument #1: /a/../../b"},
		{name: "a cycle", lua: `ngx.print(ngx.location.capture(ngx.var.uri).status)`, want: "200", logs: "subrequests cycle"},
	}, `
		location /sub {
			internal;
			content_by_lua_block {
				ngx.status, ngx.header.X = 201, {"y", "z"}
				ngx.print(ngx.req.get_method(), " ", ngx.var.args, " ", ngx.req.get_body_data(), " ", ngx.is_subrequest)
			}
		}
		location /var { content_by_lua_block { ngx.print(ngx.var.v) ngx.var.v, ngx.ctx.visited = "child", true } }
		location /absent { return 404; }
		location /meet {
			content_by_lua_block {
				ngx.shared.d:incr("arrived", 1, 0)
				while ngx.shared.d:get("arrived") < 2 do ngx.sleep(0.001) end
				ngx.print(ngx.var.args)
			}
		}`, "lua_shared_dict d 64k;")
}
