package tests

import (
	"os"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestDevReloadsOnEveryKindOfSave(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	rename := func(from, to string) {
		if err := os.Rename(g.Path(from), g.Path(to)); err != nil {
			t.Fatal(err)
		}
	}
	elsewhere := harness.New(t)
	elsewhere.Write("linked.lua", `return "linked 1"`)
	g.Write("lua/word.lua", `return "first"`)
	if err := os.Symlink(elsewhere.Path("linked.lua"), g.Path("lua/linked.lua")); err != nil {
		t.Fatal(err)
	}
	config := harness.Server(`include more/*.conf; location / { content_by_lua_block { ngx.print((require(ngx.var.uri:sub(2)))) } }`,
		`lua_package_path "${prefix}lua/?.lua;;";`)
	startDev(t, g, config)
	g.Get("/word").Expect(200, "first")

	g.Write("lua/word.lua", `return "in place"`)
	awaitBody(t, g, "/word", "in place")
	g.WaitOutput("saved lua/word.lua")
	for _, word := range []string{"renamed", "renamed again"} {
		g.Write("lua/.word.tmp", `return "`+word+`"`)
		rename("lua/.word.tmp", "lua/word.lua")
		awaitBody(t, g, "/word", word)
	}
	rename("lua/word.lua", "lua/word.lua~")
	g.Write("lua/word.lua", `return "with a backup"`)
	awaitBody(t, g, "/word", "with a backup")

	for _, word := range []string{"new folder", "new folder, again"} {
		g.Write("lua/a/b/deep.lua", `return "`+word+`"`)
		awaitBody(t, g, "/a.b.deep", word)
	}
	g.Get("/linked").Expect(200, "linked 1")
	elsewhere.Write("linked.lua", `return "linked 2"`)
	awaitBody(t, g, "/linked", "linked 2")

	g.Write("conf/more/x.conf", `location /x { return 200 "included"; }`)
	awaitBody(t, g, "/x", "included")
	g.Write("conf/more/y.conf", `listen {{port2}};`)
	g.WaitOutput(g.Expand("serving http://127.0.0.1:{{port2}}/"))
	g.Write("conf/next", harness.HTTP(`server { listen {{port}}; return 200 "replaced"; }`))
	rename("conf/next", harness.ConfFile)
	awaitBody(t, g, "/", "replaced")
}

func TestDevKeepsTheLastGoodVersion(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("lua/module.lua", `return "module"`)
	g.Write("lua/handler.lua", `ngx.print("handler")`)
	g.Write("spec/unused.lua", `this was never Lua`)
	config := harness.Server(`
		location /module { content_by_lua_block { ngx.print((require "module")) } }
		location /handler { content_by_lua_file lua/handler.lua; }
		location /inline { content_by_lua_block {
			ngx.print("inline")
		} }`, `lua_package_path "${prefix}lua/?.lua;;";`)
	startDev(t, g, config)

	// Neither file has been loaded yet, so the running version must not read them from disk.
	g.Write("lua/module.lua", "local a = 1\nreturn a +* 2\n")
	g.Write("lua/handler.lua", "\n\nngx.print('open\n")
	g.WaitOutput(`lua/module.lua:2\n.*\n +> +2 \| return a \+\* 2\n`)
	g.WaitOutput(`lua/handler.lua:3\n.*\n.*\n +> +3 \| ngx.print\('open\n`)
	g.Get("/module").Expect(200, "module")
	g.Get("/handler").Expect(200, "handler")
	g.Write("lua/handler.lua", `ngx.print("handler")`)
	g.Write("lua/module.lua", `return "repaired"`)
	awaitBody(t, g, "/module", "repaired")

	for _, c := range []struct{ old, broken, shown string }{
		{`print("inline")`, `print("inline"))`, `conf/nginx.conf:5\n(.*\n){2} +> +5 \| +ngx.print\("inline"\)\)`},
		{"content_by_lua_file", "content_by_lua_fil", `conf/nginx.conf:3\n(.*\n){2} +> +3 \| .*content_by_lua_fil lua`},
		{"lua/handler.lua;", "lua/handler.lua", `unexpected "}".*\n +conf/nginx.conf:3\n`},
		{"server {", "init_by_lua_block { error('no' .. 'pe') } server {", `nope\n +conf/nginx.conf:1\n`},
		{"location /inline", "include new.conf; location /inline", `new.conf" failed`},
	} {
		g.Write(harness.ConfFile, strings.Replace(config, c.old, c.broken, 1))
		g.WaitOutput(c.shown + `(?s:.*)the old configuration stays in force`)
		g.Get("/inline").Expect(200, "inline")
	}
	g.Write("conf/new.conf", `location /new { return 200 "new"; }`)
	awaitBody(t, g, "/new", "new")
}

func TestOnlyDevShowsALuaError(t *testing.T) {
	t.Parallel()
	config := harness.Server(`
		location /file { error_page 500 /sorry; access_by_lua_block { require("faulty").check(ngx.var.arg_say) } }
		location /sorry { return 200 "sorry"; }
		location /inline {
			content_by_lua_block {
				local t
				ngx.say(t.field)
			}
		}
		location /timer { content_by_lua_block { ngx.timer.at(0, require("faulty").check, "x") } }
		location /meant { content_by_lua_block { ngx.exit(500) } }`,
		`lua_package_path "${prefix}a folder whose name is long enough for Lua to cut it short/?.lua;;";`)
	project := func() *harness.Gateway {
		g := harness.New(t)
		g.Write("a folder whose name is long enough for Lua to cut it short/faulty.lua",
			"return { check = function(text)\n    error('<i>bad</i> ' .. ngx.unescape_uri(tostring(text)))\nend }\n")
		return g
	}
	g := startDev(t, project(), config)
	r := g.Get("/file?say=%3Cscript%3E%1B[2J")
	expectText(t, "the page", r.Body, "Lua error in access_by_lua", "&lt;i&gt;bad&lt;/i&gt; &lt;script&gt;", "cut it short/faulty.lua:2</h2>",
		"<b>   2 |     error('&lt;i&gt;bad", "stack traceback:", "in function 'check'")
	expectNoText(t, "the page", r.Body, "<script>", "<i>")
	if r.Status != 500 || r.Header.Get("Content-Type") != "text/html" {
		t.Errorf("got %d as %s", r.Status, r.Header.Get("Content-Type"))
	}
	g.WaitOutput(`<i>bad</i> <script>\\x1B\[2J.*\n.*faulty.lua:2\n.*\n +> +2 \| +error(?s:.*)stack traceback:(?s:.*) 500 GET /file.*error in access_by_lua`)
	expectText(t, "the page", g.Get("/inline").Body, "conf/nginx.conf:7</h2>", "ngx.say(t.field)</b>")
	g.Get("/timer")
	g.WaitOutput(`<i>bad</i> false +ngx.timer\n.*faulty.lua:2\n`)
	expectText(t, "a 500 that was meant", g.Get("/meant").Body, "<title>500 Internal Server Error</title>")

	plain := project().Start(config)
	plain.Get("/file").Expect(500, "sorry")
	plain.Get("/inline").Expect(500, g.Get("/meant").Body)
}
