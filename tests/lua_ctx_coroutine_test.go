package tests

import (
	"testing"

	"gateway/tests/harness"
)

const (
	// churnLocation starts enough coroutines for a search for abandoned ones.
	churnLocation = `location /churn { content_by_lua_block {
		for _ = 1, 2000 do coroutine.wrap(function() coroutine.yield() end)() end
	} }`
	newGenerator = `local items = coroutine.wrap(function() for i = 1, 9 do coroutine.yield(i) end end) items() `
	nextItem     = `auth_request /churn; content_by_lua_block { ngx.print(ngx.ctx.items()) }`
)

func TestCoroutineInCtxSurvivesBetweenPhases(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(churnLocation+`
		location /field { rewrite_by_lua_block { `+newGenerator+` ngx.ctx.items = items } `+nextItem+` }
		location /whole { rewrite_by_lua_block { `+newGenerator+` ngx.ctx = {items = items} } `+nextItem+` }`))
	g.Get("/field").Expect(200, "2")
	g.Get("/whole").Expect(200, "2")
}

func TestCoroutineInAHandshakesCtxSurvives(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("site", harness.NewCert(t, "localhost"))
	g.Start(harness.Server(`listen 127.0.0.1:{{port_tls}} ssl; ssl_certificate site.crt; ssl_certificate_key site.key;
		ssl_certificate_by_lua_block { ` + newGenerator + ` ngx.ctx.items = items }
		location / { ` + nextItem + ` }` + churnLocation))
	g.Get("https://127.0.0.1:{{port_tls}}/").Expect(200, "2")
}
