package tests

import (
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"gateway/tests/harness"
)

// devRedisConfig runs the Redis command in the query's "do", on the host in the path.
var devRedisConfig = harness.Server(`
	location /inline { content_by_lua_block {
		local sock = ngx.socket.tcp()
		assert(sock:connect("redis.dev.test", 1))
		sock:send("PING\r\n*0\r\n*2\r\n$3\r\nGET\r\n$5\r\nplain\r\n")
		ngx.print(sock:receive(), " ", (sock:receive()))
	} }
	location / { content_by_lua_block {
		local red = require("resty.redis"):new()
		red:set_timeouts(20000, 20000, tonumber(ngx.var.arg_timeout) or 20000)
		local reply, err = red:connect(ngx.var.uri:sub(2), 7000)
		for command in (reply and ngx.req.get_uri_args()["do"] or ""):gmatch("[^;]+") do
			local words = {}
			for word in command:gmatch("%S+") do words[#words + 1] = word end
			reply, err = red[table.remove(words, 1)](red, unpack(words))
		end
		red:set_keepalive()
		ngx.print(reply or err)
	} }`)

func redisTarget(host, commands string) string {
	return "/" + host + "?do=" + url.QueryEscape(commands)
}

func drill(t *testing.T, g *harness.Gateway, action string) {
	t.Helper()
	if r := g.Do("POST", devPage+"/dev/"+action, ""); r.Status != 200 {
		t.Fatalf("%s: %d %s", action, r.Status, r.Body)
	}
}

func TestDevEmbeddedRedis(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("seed", "\ufeff# routes\r\nSET quoted \"a\\tb \\x41\"\r\n  \r\nSELECT 3\rSET json {\"a\":1}\nGET nothing\n")
	startDev(t, g, devRedisConfig, "--redis-name", "Cache.Prod.Test.", "--redis-name", "redis", "--seed", "seed")
	for _, host := range []string{"redis.dev.test", "cache.prod.test", "redis"} {
		g.Get(redisTarget(host, "get quoted")).Expect(200, "a\tb A")
	}
	g.Get(redisTarget("redis", "select 3; get json")).Expect(200, `{"a":1}`)
	g.Get(redisTarget("redis", "select 0")).Expect(200, "OK")
	g.Get(redisTarget("redis", "auth anything")).Expect(200, "OK")
	g.Get(redisTarget("redis", "auth some one")).Expect(200, "OK")
	g.Get("/inline").Expect(200, "+PONG $-1")
	g.Get(redisTarget("unknown.dev.test", "ping")).Expect(200, "unknown.dev.test could not be resolved (3: Host not found)")

	g.Get(redisTarget("redis", "set lasting 1 ex 600; set brief 1 px 100")).Expect(200, "OK")
	awaitBody(t, g, redisTarget("redis", "exists brief lasting"), "1")

	client := redis.NewClient(&redis.Options{Addr: harness.Addr(g.Port("port_redis")), Username: "any", Password: "thing"})
	defer func() { _ = client.Close() }()
	if got, err := client.Eval(t.Context(), "return redis.call('get', KEYS[1])", []string{"lasting"}).Text(); got != "1" {
		t.Errorf("a script from outside got %q, %v", got, err)
	}
}

func TestDevDrills(t *testing.T) {
	t.Parallel()
	g := startDev(t, harness.New(t), devRedisConfig, "--host", "fresh.dev.test=127.0.0.1")
	get := redisTarget("redis.dev.test", "get key")
	g.Get(redisTarget("redis.dev.test", "set key kept")).Expect(200, "OK")

	drill(t, g, "move-redis")
	awaitBody(t, g, get, "kept")
	g.WaitOutput(`"redis.dev.test" changed from 127.63.79.1 to 127.63.79.2`)
	g.Get(redisTarget("127.63.79.1", "ping")).Expect(200, "connection refused")

	drill(t, g, "freeze-redis")
	g.Get(get+"&timeout=50").Expect(200, "timeout")
	drill(t, g, "thaw-redis")
	g.Get(get).Expect(200, "kept")

	drill(t, g, "fail-dns")
	g.Get(redisTarget("fresh.dev.test", "ping")).Expect(200, "fresh.dev.test could not be resolved (2: Server failure)")
	g.Get(get).Expect(200, "kept")
	drill(t, g, "restore-dns")

	drill(t, g, "freeze-redis")
	drill(t, g, "move-redis-empty")
	g.Get(redisTarget("127.63.79.2", "ping")+"&timeout=50").Expect(200, "timeout")
	awaitBody(t, g, get+"&timeout=200", "null")
}

func TestDevWithARealRedis(t *testing.T) {
	t.Parallel()
	real := harness.StartRedis(t, "--requirepass", "sesame")
	g := harness.New(t)
	g.Write("seed", "AUTH sesame\nSET key seeded\n")
	startDev(t, g, devRedisConfig, "--redis", real.Addr, "--seed", "seed")
	g.Get(redisTarget("redis.dev.test", "get key")).Expect(200, "NOAUTH Authentication required.")
	drill(t, g, "move-redis")
	if r := g.Do("POST", devPage+"/dev/move-redis-empty", ""); r.Status != 409 {
		t.Errorf("emptying the user's Redis got %d", r.Status)
	}
	awaitBody(t, g, redisTarget("redis.dev.test", "auth sesame; get key"), "seeded")
}

func TestDevFromAnEmptyFolderBeatsThroughAMove(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	launchDev(t, g, withoutRoot(t, devCommand(t, g, "--port", "8080={{port}}")))
	lastBeat := func() int64 {
		r := g.Get("/registry")
		if r.Status != 200 {
			return 0
		}
		return decodeJSON[map[string]struct {
			LastBeat int64 `json:"last_beat"`
		}](t, r.Body)["example-1"].LastBeat
	}
	harness.Eventually(t, "the first beat", func() bool { return lastBeat() > 0 })
	for _, action := range []string{"move-redis", "move-redis-empty"} {
		drill(t, g, action)
		moved := decodeJSON[statusReport](t, g.Get(devPage+"/status.json").Body).Now.UnixMilli()
		harness.Eventually(t, "a beat after "+action, func() bool { return lastBeat() > moved })
		g.Get("/").Expect(200, "Hello from the demo backend: GET /\n")
	}
	g.WaitOutput("changed from 127.63.79.2 to 127.63.79.3")
	g.Signal(syscall.SIGINT)
	if r := g.Wait(); r.Code != 0 || !strings.Contains(r.Stderr, "the built-in example") {
		t.Errorf("exit status %d", r.Code)
	}
	// The harness made the one folder.
	if entries, _ := os.ReadDir(g.Prefix); len(entries) != 1 {
		t.Errorf("it left %v", entries)
	}
}
