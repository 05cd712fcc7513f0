package tests

import "testing"

// echoing answers with what it was sent.
const echoing = `location /echo/ { content_by_lua_block {
	ngx.req.read_body()
	local headers = ngx.req.get_headers()
	ngx.print(ngx.var.request_uri, " role=", headers["X-Role"] or "", " body=", ngx.req.get_body_data() or "")
} }`

func TestAuthRequestSubrequest(t *testing.T) {
	const pass = "proxy_pass http://127.0.0.1:$server_port/echo/;"
	role := []string{"X-Role: root"}
	runNgxCases(t, []ngxCase{
		{name: "printing does not settle the status", conf: "auth_request /explain;", lua: `ngx.print("in")`, status: 401},
		{name: "a script that fails after printing", conf: "auth_request /fail;", lua: `ngx.print("in")`, status: 500},
		{name: "a header set by a script", conf: "auth_request /assign;" + pass, headers: role, want: "/echo/ role=reader body="},
		{name: "a header set by headers-more", conf: "auth_request /more;" + pass, headers: role, want: "/echo/ role=other body="},
		{name: "a header removed for the check", conf: "auth_request /clear;" + pass, headers: role, want: "/echo/ role=root body="},
		{name: "a header set in a capture", lua: `ngx.location.capture("/assign") ngx.print(ngx.var.http_x_role)`, headers: role, want: "root"},
		{name: "the length and not the body", conf: "auth_request /length;" + pass, method: "PUT", body: "abc", want: "/echo/ role=3nil body=abc"},
		{name: "the length goes to a proxied check", conf: "auth_request /remote;" + pass, method: "PUT", body: "abc", status: 403},
		{name: "the check's own size limit", conf: "auth_request /small;" + pass, method: "PUT", body: "abc", status: 500},
	}, echoing+`
		location /explain { content_by_lua_block { ngx.print("who are you?") ngx.flush(true) ngx.exit(401) } }
		location /fail { content_by_lua_block { ngx.print("checking") error("no database") } }
		location /assign { content_by_lua_block { ngx.req.set_header("X-Role", "reader") } }
		location /more { more_set_input_headers "X-Role: other"; echo ok; }
		location /clear { content_by_lua_block { ngx.req.clear_header("X-Role") } }
		location /length { content_by_lua_block {
			ngx.req.read_body()
			ngx.req.set_header("X-Role", ngx.var.content_length .. tostring(ngx.req.get_body_data()))
		} }
		location /remote { proxy_pass_request_body off; proxy_pass http://127.0.0.1:$server_port/quota; }
		location /quota { if ($content_length = 3) { return 403; } return 204; }
		location /small { client_max_body_size 2; return 204; }`)
}

func TestRefusalsOutlastRedirects(t *testing.T) {
	const exec = `satisfy any; deny all; access_by_lua_block { ngx.exec(ngx.var.arg_to) }`
	const except = "limit_except GET { allow all; }"
	runNgxCases(t, []ngxCase{
		{name: "a redirect to a URI", conf: exec, rest: "?to=/open", status: 403},
		{name: "satisfy all does not lift it", conf: exec, rest: "?to=/allowed", status: 403},
		{name: "satisfy any does", conf: exec, rest: "?to=/any", want: "in"},
		{name: "an error page", conf: `satisfy any; deny all; access_by_lua_block { ngx.exit(404) } error_page 404 = /open;`, status: 403},
		{name: "a refusal is given once", conf: `satisfy any; deny all; error_page 403 = /open;`, want: "in"},
		{name: "limit_except drops echo", conf: except + "echo in;", method: "PUT", status: 405},
		{name: "limit_except drops a script", conf: except, lua: `ngx.print("in")`, method: "PATCH", status: 405},
		{name: "limit_except keeps proxy_pass", conf: except + "proxy_pass http://127.0.0.1:$server_port/open;", method: "PUT", want: "in"},
		{name: "a size limit in a capture", lua: `ngx.print(ngx.location.capture("/small", {method = ngx.HTTP_PUT, body = "abc"}).status)`, want: "413"},
		{name: "a capture without the body", lua: `ngx.req.read_body() ngx.print(ngx.location.capture("/small").status)`, method: "PUT", body: "abc", want: "200"},
	}, `location /open { content_by_lua_block { ngx.print("in") } }
		location /allowed { allow all; content_by_lua_block { ngx.print("in") } }
		location /any { satisfy any; allow all; content_by_lua_block { ngx.print("in") } }
		location /small { client_max_body_size 2; return 200; }`)
}

func TestCapturesInSteps(t *testing.T) {
	const last, show = `if ($uri ~ /([^/]*)$) {`, `ngx.print(ngx.var.v)`
	runNgxCases(t, []ngxCase{
		{name: "set", conf: last + `set $v "<$1>"; }`, lua: show, rest: "a%3Fb%2525", want: "<a%3Fb%2525>"},
		{name: "a plus", conf: last + `set $v $1; }`, lua: show, rest: "a+b", want: "a%2Bb"},
		{name: "a path with no escapes", conf: last + `set $v $1; }`, lua: show, rest: "a&b?%20", want: "a&b"},
		{name: "a named capture", conf: `if ($uri ~ /(?<n>[^/]*)$) { set $v $n; }`, lua: show, rest: "a%20b", want: "a b"},
		{name: "set_by_lua", conf: last + `set_by_lua $v "return ngx.arg[1]" $1; }`, lua: show, rest: "a%20b", want: "a%20b"},
		{name: "a comparison", conf: last + `} if ($arg_x = $1) { return 200 same; }`, rest: "a%20b?x=a%20b", want: "same"},
		{name: "after a rewrite", conf: `rewrite /([^/]*)$ /x; set $v $1; break;`, lua: show, rest: "a%20b", want: "a b"},
	}, "")
}
