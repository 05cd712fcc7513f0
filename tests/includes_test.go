package tests

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestServerSideIncludes(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	for name, text := range map[string]string{
		"echo":      `<!--#echo var="arg_q" --> <!--#echo var="nothing" --> <!--#echo var="arg_q" encoding="none" -->`,
		"dir/outer": `<!--#set var="who" value="$arg_q!" -->[<!--#include file="inner.html" -->]<!--#echo var="back" -->`,
		"dir/inner": `<!--#echo var="who" --><!--#set var="back" value="b" -->`,
		"if":        `<!--#if expr="$arg_q = /^(\d)x/" --><!--#echo var="1" --><!--#elif expr="$arg_q" -->other<!--#else -->none<!--#endif -->`,
		"stub":      `<!--#block name="s" -->no <!--#echo var="uri" --><!--#endblock --><!--#include virtual="/gone" stub="s" -->`,
		"set":       `<!--#include virtual="/lua?in" set="x" -->(<!--#echo var="x" -->)`,
		"unsafe":    `<!--#config errmsg="E" --><!--#include virtual="/a/%2e%2e/echo.html" --><!--#exec cmd="id" -->`,
		"cycle":     `<!--#config errmsg="" -->x<!--#include virtual="cycle.html" -->`,
		"together":  `<!--#include virtual="/first" -->,<!--#include virtual="/second" -->`,
		"large":     `<!--#include virtual="/big.txt" -->|<!--#include virtual="/big.txt" -->`,
		"broken":    `<!--#include virtual="/big.txt" set="x" -->`,
	} {
		g.Write("html/"+name+".html", text)
	}
	big := strings.Repeat("0123456789", 100000)
	g.Write("html/big.txt", big)
	g.Start(harness.Server(`ssi on; default_type text/html; gzip on;
		location /lua { content_by_lua_block { ngx.sleep(0.001) ngx.print(ngx.var.args) } }
		location /first { content_by_lua_block {
			while not ngx.shared.d:get("second") do ngx.sleep(0.001) end
			ngx.print(1) } }
		location /second { content_by_lua_block { ngx.shared.d:set("second", true) ngx.print(2) } }
		location /script { add_before_body /lua; add_after_body /if.html; content_by_lua_block {
			ngx.print('a<!--#include virtual="/lua?b" set="x" --><!--#ec')
			ngx.print('ho var="x" --><!--#include virtual="/lua?c" -->d')
			ngx.eof() } }`, `lua_shared_dict d 1m;`))
	checkVisits(t, g, []visit{
		{"/echo.html?q=<a>", 200, "&lt;a&gt; (none) <a>", "ETag:\nLast-Modified:\nAccept-Ranges:"},
		{"/dir/outer.html?q=me", 200, "[me!]b", ""},
		{"/if.html?q=7x", 200, "7", ""},
		{"/if.html?q=x", 200, "other", ""},
		{"/if.html", 200, "none", ""},
		{"/stub.html", 200, "no /gone", ""},
		{"/set.html", 200, "(in)", ""},
		{"/unsafe.html", 200, "EE", ""},
		{"/cycle.html", 200, strings.Repeat("x", 51), ""},
		{"/together.html", 200, "1,2", ""},
		{"/script", 200, "nilabcdnone", ""},
		{"HEAD /script", 200, "", ""},
	})
	if got := gunzip(t, g.Get("/large.html", "Accept-Encoding: gzip").Body); got != big+"|"+big {
		t.Errorf("got %d bytes of two large includes", len(got))
	}
	if got, err := g.Try("GET", "/broken.html", ""); err == nil {
		t.Errorf("got %q for an include too large for its variable", got.Body)
	}
	g.WaitLog("too big subrequest response")
}

func TestAddition(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`default_type text/html; add_before_body /before; add_after_body /after;
		location /before { return 200 "("; }
		location /after { return 200 ")"; }
		location /page { return 200 page; }
		location /empty { return 200 ""; }
		location /text { default_type text/plain; return 200 text; }
		location /error { return 404 error; }`))
	checkVisits(t, g, []visit{{"/page", 200, "(page)", ""}, {"/empty", 200, "()", ""}, {"/text", 200, "text", ""}, {"/error", 404, "error", ""}})
}

func TestMirrorOutlivesItsClient(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	g := harness.New(t)
	g.Vars["copy"] = harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		<-release
		w.Header().Set("X-Saw", r.Method+" "+r.URL.RawQuery+" "+string(body))
	}).Addr
	g.Start(harness.Server(`
		location / { set $who main; mirror /copy; content_by_lua_block { ngx.print(ngx.var.who, " ", ngx.req.get_body_data()) } }
		location /copy { internal; set $who copy; proxy_pass http://{{copy}}; log_subrequest on; access_log logs/copy.log saw; }`,
		`log_format saw "$status $upstream_http_x_saw";`))
	g.Do("POST", "/?q", "text", "Connection: close").Expect(200, "main text")
	close(release)
	g.WaitFile("logs/copy.log", "^200 POST q text\n")
	checkRefusals(t, inServer, `mirror /a; mirror off;`, `"mirror" directive is duplicate`)
}

func TestPostAction(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`post_action @count;
		location / { content_by_lua_block { ngx.print("reply") } }
		location @count { content_by_lua_block {
			ngx.print("hidden")
			ngx.log(ngx.WARN, "after ", ngx.var.request_uri, " sent ", ngx.var.body_bytes_sent) } }`))
	got := g.Raw("GET /1 HTTP/1.1\r\nHost: a\r\n\r\nGET /2 HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
	if strings.Count(got, "reply") != 2 || strings.Count(got, "HTTP/1.1") != 2 || strings.Contains(got, "hidden") {
		t.Errorf("got %q", got)
	}
	if n := g.CountLog(`after /[12] sent [1-9]`); n != 2 {
		t.Errorf("the action ran %d times for two requests", n)
	}
}

func TestEmptyIncludeIsAnError(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("html/index.html", "index")
	g.Write("html/page.html", `<!--#config errmsg="E" --><!--#include virtual="$arg_part" -->`)
	g.Start(harness.Server(`ssi on;`)).Get("/page.html").Expect(200, "E")
}
