package tests

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

// startRedisRunner starts a gateway that runs each request's body as Lua, with
// `red` made from options in init_by_lua, and answers with its results as JSON.
func startRedisRunner(g *harness.Gateway, options, directives string) func(script string) string {
	g.Start("worker_processes 2;" + harness.Server(`location / { content_by_lua_block {
		ngx.req.read_body()
		local script = assert(loadstring("local red, redis = ... " .. ngx.req.get_body_data()))
		ngx.print(require("cjson").encode({ select(2, pcall(script, package.loaded.red, require "gateway.redis")) }))
	} }`, directives, `init_by_lua_block { package.loaded.red = require("gateway.redis").new { timeout = 20000, `+options+` } }`))
	return func(script string) string {
		reply, err := g.Try("POST", "/", g.Expand(script))
		if err != nil {
			return err.Error()
		}
		return reply.Body
	}
}

func expectRedis(t *testing.T, run func(string) string, cases ...string) {
	t.Helper()
	for i := 0; i < len(cases); i += 2 {
		if got := run(cases[i]); !strings.Contains(got, cases[i+1]) {
			t.Errorf("%s\n got %s\nwant %s", cases[i], got, cases[i+1])
		}
	}
}

func TestGatewayRedisReplies(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	r := harness.StartRedisAt(t, "127.0.0.1", g.Port("port_redis"), "--user", "app", "on", ">pw", "~app:*", "+@all")
	run := startRedisRunner(g, `host = "127.0.0.1", port = {{port_redis}}, username = "app", password = "pw", db = 2`, "")
	expectRedis(t, run,
		`return red:set("app:a", 1.5), red:get("app:a"), red:get("app:none"), red:incr("app:n")`, `["OK","1.5",null,1]`,
		`red:hset("app:h", "k", "v") return red:hgetall("app:h"), red:call("MGET", "app:a", "app:none")`, `[["k","v"],["1.5",null]]`,
		`return red:incr("app:h")`, `[false,"WRONGTYPE`,
		`return red:get("other")`, `[false,"NOPERM`,
		`return red:pipeline():incr("app:n"):incr("app:h"):get("app:none"):commit()`, `[[2,[false,"WRONGTYPE`,
		`return red:transaction():incr("app:n"):get("app:n"):commit()`, `[[3,"3"]]`,
		`for _ = 1, 3 do red:eval("return redis.call('incr', KEYS[1])", 1, "app:e") end return red:get("app:e")`, `["3"]`,
		`return red:select(1)`, `needs a connection of its own`,
		`red:set("app:a", nil)`, `bad argument #2 to 'set'`,
		`return redis.new { host = "a", ssl = true }`, `unknown option \"ssl\"`,
		`return redis.new { host = "127.0.0.1", port = {{port_closed}} }:ping()`, `[null,"connection refused"]`,
		`return redis.new { host = "nowhere.test" }:ping()`, `no resolver defined`,
		`return redis.new { host = "127.0.0.1", port = {{port_redis}}, timeout = 50 }:blpop("empty", 0)`, `[null,"timeout"]`,
		// The push could not happen if the pop held the worker.
		`local pop = ngx.thread.spawn(function() return red:blpop("app:q", 0) end)
		red:rpush("app:q", "x") return ngx.thread.wait(pop)`, `[true,["app:q","x"]]`,
	)
	if stats := r.Client.Info(t.Context(), "commandstats", "keyspace").Val(); !strings.Contains(stats, "cmdstat_eval:calls=1,") ||
		!strings.Contains(stats, "db2:") {
		t.Errorf("want the script sent once, and keys in database 2:\n%s", stats)
	}
	r.Client.ClientKillByFilter(t.Context(), "USER", "app")
	harness.Eventually(t, "a new connection", func() bool { return run(`return red:get("app:n")`) == `["3"]` })
}

func TestGatewayRedisNeverSendsACommandTwice(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	r := harness.StartRedisAt(t, "127.0.0.1", g.Port("port_redis"))
	run := startRedisRunner(g, `host = "127.0.0.1", port = {{port_redis}}`, "")
	answer := make(chan string)
	go func() { answer <- run(`return red:blpop("empty", 0)`) }()
	harness.Eventually(t, "the pop", func() bool { return strings.Contains(r.Client.ClientList(t.Context()).Val(), "cmd=blpop") })
	r.Client.ClientKillByFilter(t.Context(), "TYPE", "normal")
	if got := <-answer; got != `[null,"closed"]` {
		t.Errorf("got %s", got)
	}
}

func TestGatewayRedisFollowsItsName(t *testing.T) {
	t.Parallel()
	g, names := harness.New(t), dnstest.Start(t)
	for _, ip := range []string{oldHome, newHome} {
		harness.StartRedisAt(t, ip, g.Port("port_redis")).Client.Set(t.Context(), "home", ip, 0)
	}
	names.Set(redisName, oldHome)
	run := startRedisRunner(g, `host = "`+redisName+`", port = {{port_redis}}`, "resolver "+names.Addr.String()+" valid=1s ipv6=off;")
	expectRedis(t, run, `return red:get("home")`, oldHome)
	names.Set(redisName, newHome)
	harness.Eventually(t, "the move", func() bool { return strings.Contains(run(`return red:get("home")`), newHome) })
}

func TestGatewayRedisOverTLS(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	if help, _ := exec.Command(harness.Need(t, "redis-cli"), "--help").CombinedOutput(); !strings.Contains(string(help), "--tls") {
		harness.Missing(t, "this Redis was built without TLS")
	}
	g.WriteCert("redis", harness.NewCert(t, "redis.test"))
	harness.StartRedis(t, "--tls-port", g.Expand("{{port_tls}}"), "--tls-auth-clients", "no",
		"--tls-cert-file", g.Path("conf/redis.crt"), "--tls-key-file", g.Path("conf/redis.key"))
	const server = `host = "127.0.0.1", port = {{port_tls}}, tls = true, timeout = 20000`
	expectRedis(t, startRedisRunner(g, server+`, server_name = "redis.test"`, "lua_ssl_trusted_certificate redis.crt;"),
		`return red:ping(), red:ping()`, `["PONG","PONG"]`,
		`return redis.new { `+server+`, server_name = "other.test" }:ping()`, `does not match host`,
		`return redis.new { `+server+`, tls_verify = false }:ping()`, `["PONG"]`)
}

func TestGatewayRedisSentinelFailover(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	master := harness.StartRedis(t, "--repl-diskless-sync-delay", "0")
	replica := harness.StartRedis(t, "--replicaof", master.IP, strconv.Itoa(master.Port))
	harness.Eventually(t, "replication", func() bool { return strings.Contains(master.Client.Info(t.Context()).Val(), "state=online") })
	g.Write("sentinel.conf", fmt.Sprintf("bind 127.0.0.1\nport {{port_sentinel}}\nsentinel monitor main %s %d 1\n"+
		"sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n", master.IP, master.Port))
	sentinel := harness.Spawn(t, exec.Command(harness.Need(t, "redis-server"), g.Path("sentinel.conf"), "--sentinel"))
	sentinel.WaitOutput(`\+slave`)
	run := startRedisRunner(g, `sentinels = { "127.0.0.1:{{port_closed}}", "127.0.0.1:{{port_sentinel}}" }, master = "main"`, "")
	expectRedis(t, run, `return red:set("before", "kept")`, `["OK"]`)
	harness.Eventually(t, "the replica's copy", func() bool { return replica.Client.Get(t.Context(), "before").Val() == "kept" })
	master.Kill()
	harness.Eventually(t, "the failover", func() bool { return run(`return red:set("after", 1), red:get("before")`) == `["OK","kept"]` })
	if got := replica.Client.Get(t.Context(), "after").Val(); got != "1" {
		t.Errorf("the promoted replica has %q", got)
	}
}

func mustRedis(t *testing.T, r *harness.Redis, command ...any) *redis.Cmd {
	t.Helper()
	reply := r.Client.Do(t.Context(), command...)
	if reply.Err() != nil {
		t.Fatal(command, reply.Err())
	}
	return reply
}

func startRedisCluster(t *testing.T) (nodes []*harness.Redis, ids []any) {
	var firstBus int
	for i, slots := range [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}} {
		bus := harness.Port(t)
		node := harness.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus))
		mustRedis(t, node, "cluster", "addslotsrange", slots[0], slots[1])
		mustRedis(t, node, "cluster", "set-config-epoch", i+1)
		nodes, ids = append(nodes, node), append(ids, mustRedis(t, node, "cluster", "myid").Val())
		if i == 0 {
			firstBus = bus
		} else {
			mustRedis(t, node, "cluster", "meet", "127.0.0.1", nodes[0].Port, firstBus)
		}
	}
	for _, node := range nodes {
		harness.Eventually(t, "the cluster", func() bool { return strings.Contains(node.Client.ClusterInfo(t.Context()).Val(), "state:ok") })
	}
	return nodes, ids
}

func TestGatewayRedisClusterSlotMovesUnderLoad(t *testing.T) {
	t.Parallel()
	nodes, ids := startRedisCluster(t)
	run := startRedisRunner(harness.New(t), `cluster = { "`+nodes[1].Addr+`" }`, "")
	// The keys a, b and c live on three different nodes; b on the first.
	expectRedis(t, run, `return red:pipeline():set("a", 1):set("b", 2):set("c", 3):get("b"):commit()`, `[["OK","OK","OK","2"]]`,
		`return red:eval("return redis.call('get', KEYS[1])", 1, "a")`, `["1"]`)

	var counted atomic.Int64
	var load sync.WaitGroup
	var stop atomic.Bool
	finish := func() { stop.Store(true); load.Wait() }
	defer finish()
	for range 3 {
		load.Go(func() {
			for !stop.Load() {
				if got := run(`return red:incr("{b}count")`); strings.Trim(got, "[0123456789]") != "" {
					t.Errorf("a command failed during the move: %s", got)
				}
				counted.Add(1)
			}
		})
	}
	slot, from, to := mustRedis(t, nodes[0], "cluster", "keyslot", "b").Val(), nodes[0], nodes[2]
	for _, step := range []func(){
		func() {},
		func() { mustRedis(t, to, "cluster", "setslot", slot, "importing", ids[0]) },
		func() { mustRedis(t, from, "cluster", "setslot", slot, "migrating", ids[2]) },
		func() { mustRedis(t, from, "migrate", to.IP, to.Port, "", 0, 20000, "keys", "b", "{b}count") },
		func() { mustRedis(t, to, "cluster", "setslot", slot, "node", ids[2]) },
		func() { from.Client.Do(t.Context(), "cluster", "setslot", slot, "node", ids[2]) },
	} {
		step()
		goal := counted.Load() + 30
		harness.Eventually(t, "more load", func() bool { return counted.Load() >= goal })
	}
	finish()
	if got, _ := to.Client.Get(t.Context(), "{b}count").Int64(); got != counted.Load() {
		t.Errorf("the new node counted %d of %d commands", got, counted.Load())
	}
}
