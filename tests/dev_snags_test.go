package tests

import (
	"fmt"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestStarterProjectPassesTheCheck(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("new/.gateway/types/globals.lua", "-- from an older release")
	harness.Run(t, "init", g.Path("new"))
	if r := harness.Run(t, "-t", "-p", g.Path("new")); r.Code != 0 {
		t.Errorf("status %d: %s", r.Code, r.Stderr)
	}
	expectText(t, "the settings", g.Read("new/.luarc.json"), ".gateway/types")
	expectText(t, "the definitions", g.Read("new/.gateway/types/globals.lua"), "ngx.say = function")
}

func TestDevReloadsPastAFileThatNothingRequires(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("lua/used.lua", "return 'one'")
	g.Write("lua/computed.lua", "return 'good'")
	startDev(t, g, harness.Server(`location / { content_by_lua_block { ngx.print(require "used", require("comp" .. "uted")) } }`,
		`lua_package_path "${prefix}lua/?.lua;;";`))
	g.Write("lua/draft.lua", "local x =")
	g.WaitOutput(`draft.lua:1: .*the reload goes on`)
	g.Write("lua/computed.lua", "return (")
	g.WaitOutput(`computed.lua:1: .*the reload goes on`)
	g.Write("lua/used.lua", "return 'two'")
	awaitBody(t, g, "/", "twogood")

	g.Write("lua/used.lua", "return require('draft')")
	g.WaitOutput(`error lua/draft.lua:1: `)
	g.Get("/").Expect(200, "twogood")
}

func TestDevRunsAnEditedSeedAgain(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("one.redis", "SET colour red\n")
	g.Write("two.redis", "INCR runs\n")
	startDev(t, g, devRedisConfig, "--seed", "one.redis", "--seed", "two.redis")
	g.Write("one.redis", "SET colour \"blue\n")
	g.WaitOutput(`one.redis:1: a quote is not closed`)
	g.Write("one.redis", "SET colour blue\n")
	awaitBody(t, g, redisTarget("redis.dev.test", "get colour"), "blue")
	g.Get(redisTarget("redis.dev.test", "get runs")).Expect(200, "1")
}

func TestDevLogLevelAndRepeatedWarnings(t *testing.T) {
	t.Parallel()
	config := "worker_processes 3; " + harness.Server(`location / { content_by_lua_block {
		ngx.log(ngx.INFO, "detail") ngx.log(ngx.WARN, "each time") ngx.log(ngx.ERR, "last ", ngx.var.uri)
	} }`, `init_worker_by_lua_block { ngx.log(ngx.WARN, "old library") }`)
	for level, want := range map[string]string{"info": "2 2 1", "notice": "0 2 1", "error": "0 0 0"} {
		g := startDev(t, harness.New(t), config, "--log-level", level)
		g.Get("/1")
		g.Get("/2")
		g.WaitOutput("last /2")
		out := g.Output()
		if got := fmt.Sprint(strings.Count(out, "detail"), strings.Count(out, "each time"), strings.Count(out, "old library")); got != want {
			t.Errorf("at %s: %s, want %s:\n%s", level, got, want, out)
		}
	}
	expectText(t, "the error", harness.Run(t, "dev", "--log-level", "loud").Stderr, "expected debug, info")
}

func TestRunUsesTheRedisAndDNSOfDev(t *testing.T) {
	t.Parallel()
	g := startDev(t, harness.New(t), devRedisConfig, "--host", "api.internal=127.0.0.1")
	drill(t, g, "move-redis")
	r := harness.Run(t, "run", g.Expand("--dev={{port_status}}"), "-e", g.Expand(`
		local red = require("resty.redis"):new()
		assert(red:connect("redis.dev.test", 6379))
		assert(red:set("from", "run"))
		assert(ngx.socket.tcp():connect("api.internal", {{port}}))`))
	if r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	g.Get(redisTarget("redis.dev.test", "get from")).Expect(200, "run")
	r = harness.Run(t, "run", g.Expand("--dev={{port_unused}}"), "-e", "print('ran')")
	expectText(t, "the error", fmt.Sprint(r.Code, r.Stdout, r.Stderr), "2gateway run: no `gateway dev` has its status page")
}
