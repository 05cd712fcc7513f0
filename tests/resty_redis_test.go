package tests

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"gateway/tests/harness"
)

// expectScripts runs each script as a content handler, after prelude, and
// compares what it passes to show(...) with its expectation.
func expectScripts(t *testing.T, g *harness.Gateway, directives, prelude string, scripts map[string][2]string) {
	t.Helper()
	const show = `
		local function show(...)
			local texts = {}
			for i = 1, select("#", ...) do
				local v = select(i, ...)
				texts[i] = (type(v) == "table" or v == ngx.null) and require("cjson").encode(v) or tostring(v)
			end
			ngx.print(table.concat(texts, " "), ";")
		end
	`
	for name, script := range scripts {
		g.Write("scripts/"+name+".lua", show+prelude+"\n"+script[0])
	}
	g.Start(harness.Server(directives + ` location ~ ^/script/(\w+)$ { content_by_lua_file scripts/$1.lua; }`))
	for name, script := range scripts {
		if got := g.Get("/script/" + name); got.Status != 200 || got.Body != script[1] {
			t.Errorf("%s: status %d\n got: %s\nwant: %s", name, got.Status, got.Body, script[1])
		}
	}
	if t.Failed() {
		t.Log(g.Log())
	}
}

func TestRestyRedis(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Vars["redis"] = strconv.Itoa(harness.StartRedis(t).Port)
	expectScripts(t, g, "", `
		local redis = require "resty.redis"
		local function connect()
			local red = redis:new()
			assert(red:connect("127.0.0.1", "{{redis}}", { pool = ngx.var.uri }))
			return red
		end
		local red = connect()`, map[string][2]string{
		"values": {`
			show(red:set("a", 1.5)) show(red:get("a")) show(red:get("missing")) show(red:strlen("a", nil))
			show(red:mget("a", "missing")) show(red:lrange("none", 0, 1), (red:lpush("a", true)))`,
			`OK nil;1.5 nil;null nil;3 nil;["1.5",null] nil;{} false;`},
		"big": {`
			local value = ("\0\r\n$"):rep(2e6)
			red:set("big", value)
			show(red:get("big") == value)`, "true;"},
		"hashes": {`
			red:hmset("h", { x = 1 }) red:hmset("h", "y", 2)
			local h = red:array_to_hash(red:hgetall("h"))
			show(h.x, h.y)`, "1 2;"},
		"pipeline": {`
			show(red:commit_pipeline())
			red:init_pipeline() red:incr("lost") red:cancel_pipeline()
			red:init_pipeline() show(red:set("p", "x")) red:incr("p") red:get("lost")
			show(red:commit_pipeline())`,
			`nil no pipeline;;["OK",[false,"ERR value is not an integer or out of range"],null];`},
		"transaction": {`
			red:multi() show(red:incr("t")) red:incr("t") show(red:exec())`, "QUEUED nil;[1,2] nil;"},
		"keepalive": {`
			red:select(3) red:set("db", 3)
			show(red:get_reused_times(), red:set_keepalive(0, 5)) show(red:get("db"))
			red = connect()
			show(red:get_reused_times(), (red:get("db")), red:close())`, "0 1;nil closed;1 3 1;"},
		"timeout": {`
			red:set_timeout(10)
			show(red:blpop("never", 0)) show(red:set_keepalive())`, "nil timeout;nil closed;"},
		"pubsub": {`
			local other = connect()
			show(red:read_reply()) show(red:subscribe("a", "b")) show(red:psubscribe("c*")) show(red:set_keepalive())
			red:set_timeout(1) show(red:read_reply()) red:set_timeout(0)
			other:publish("a", "1") other:publish("b", "dropped") other:publish("cc", "2")
			show(red:unsubscribe("b")) show(red:read_reply()) show(red:read_reply())
			show(red:unsubscribe()) show(red:punsubscribe()) show(red:set_keepalive())`,
			`nil not subscribed;[["subscribe","a",1],["subscribe","b",2]];["psubscribe","c*",3];nil subscribed state;nil timeout;` +
				`["unsubscribe","b",2];["message","a","1"];["pmessage","c*","cc","2"];["unsubscribe","a",1];["punsubscribe","c*",0];1;`},
		"modules": {`
			redis.register_module_prefix("bf")
			show((select(2, red:bf():add("k")):match("bf%.add")), (red:ping()))`, "bf.add PONG;"},
		"misuse": {`
			show(redis.get({}, "a")) show(pcall(red.connect, red, nil)) show(pcall(red.connect, red, "h", "x"))`,
			"nil not initialized;false bad argument #1 host: string expected, got nil;false bad argument #2 port: number expected, got string;"},
		"notredis": {`
			red:connect("127.0.0.1", {{port}})
			show(red:ping())`, `nil unknown prefix: "72";`},
	})
}

// Requests share a small pool while others time out or are killed in the middle
// of a command. None may get another's reply, or be left waiting for its turn.
func TestSharedPoolNeverMixesReplies(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Vars["redis"] = strconv.Itoa(harness.StartRedis(t).Port)
	g.Start(harness.Server(`location / { content_by_lua_block {
		local redis = require "resty.redis"
		local function call(timeout, ...)
			local red = redis:new()
			red:set_timeouts(0, 0, timeout)
			assert(red:connect("127.0.0.1", {{redis}}, { pool_size = 3, backlog = 100 }))
			local reply = red[...](red, select(2, ...))
			red:set_keepalive()
			return reply
		end
		local doomed = ngx.thread.spawn(call, 0, "blpop", "never", 0.01)
		ngx.sleep(0.001)
		ngx.thread.kill(doomed)
		call(1, "blpop", "never", 0.01)
		ngx.print(call(0, "echo", ngx.var.uri))
	} }`))
	var clients sync.WaitGroup
	for client := range 10 {
		clients.Go(func() {
			for i := range 20 {
				target := fmt.Sprintf("/%d/%d", client, i)
				if got, err := g.Try("GET", target, ""); err != nil || got.Body != target {
					t.Errorf("%s: got %q, %v", target, got.Body, err)
					return
				}
			}
		})
	}
	clients.Wait()
}
