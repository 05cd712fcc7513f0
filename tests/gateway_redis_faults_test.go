package tests

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

// redisCount sums one figure of a command's statistics, "calls" or "rejected_calls", over servers.
func redisCount(t *testing.T, command, figure string, servers ...*harness.Redis) (total int) {
	pattern := regexp.MustCompile(`cmdstat_` + command + `:(?:.*,)?` + figure + `=(\d+)`)
	for _, r := range servers {
		if match := pattern.FindStringSubmatch(r.Client.Info(t.Context(), "commandstats").Val()); match != nil {
			n, _ := strconv.Atoi(match[1])
			total += n
		}
	}
	return total
}

// expectScriptsRunOnce has scripts write and then give each error that go-redis would try again after.
func expectScriptsRunOnce(t *testing.T, run func(string) string) {
	t.Helper()
	for _, code := range []string{"READONLY", "LOADING", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "NOREPLICAS", "NOSCRIPT"} {
		expectRedis(t, run, `local key = "`+code+`"
			local script = "redis.call('incr', KEYS[1]) return redis.error_reply(KEYS[1] .. ' late')"
			red:eval(script, 1, key)
			local _, err = red:eval(script, 1, key)
			red:pipeline():eval(script, 1, key):incr(key):commit()
			red:transaction():eval(script, 1, key):commit()
			return red:get(key), err`, `["5","`+code+` late"]`)
	}
}

func TestGatewayRedisRepeatsOnlyWhatDidNotRun(t *testing.T) {
	t.Parallel()
	r := harness.StartRedis(t)
	run := startRedisRunner(harness.New(t), `host = "`+r.Addr+`"`, "")
	expectScriptsRunOnce(t, run)

	mustRedis(t, r, "config", "set", "min-replicas-to-write", "5")
	expectRedis(t, run,
		`return red:pipeline():set("a", 1):publish("c", "x"):commit()`, `"],0]]`,
		`return red:hset("h", "k", 1)`, `[false,"NOREPLICAS`,
		`return red:pipeline():sadd("s", 1):del("s"):commit()`, `[[[false,"NOREPLICAS`,
		`return #red:pipeline():commit()`, `[0]`)
	if n := redisCount(t, "publish", "calls", r); n != 1 {
		t.Errorf("PUBLISH ran %d times", n)
	}
	for _, refused := range []string{"hset", "sadd"} {
		if n := redisCount(t, refused, "rejected_calls", r); n != 4 {
			t.Errorf("%s was tried %d times", refused, n)
		}
	}
}

func startSentinel(t *testing.T, g *harness.Gateway, name string, master *harness.Redis, more string) *harness.Process {
	g.Write(name+".conf", fmt.Sprintf("bind 127.0.0.1\nport {{port_%s}}\nsentinel monitor main %s %d 2\n%s\n", name, master.IP, master.Port, more))
	sentinel := harness.Spawn(t, exec.Command(harness.Need(t, "redis-server"), g.Path(name+".conf"), "--sentinel"))
	sentinel.WaitOutput(`\+monitor`)
	return sentinel
}

func TestSentinelsThatCannotNameTheMaster(t *testing.T) {
	t.Parallel()
	g, master := harness.New(t), harness.StartRedis(t, "--requirepass", "pw")
	startSentinel(t, g, "s", master, "requirepass pw\nsentinel auth-pass main pw")
	const options = `sentinels = { "127.0.0.1:{{port_s}}", "127.0.0.1:{{port_closed}}" }, password = "pw", `
	expectRedis(t, startRedisRunner(g, options+`sentinel_password = "pw", master = "mian"`, ""),
		`return red:get("a")`, `[null,"no Sentinel knows the master \"mian\""]`,
		`return red:pipeline():get("a"):commit()`, `[null,"no Sentinel knows`,
		`return red:transaction():get("a"):commit()`, `[null,"no Sentinel knows`,
		`return redis.new { `+options+`master = "main", timeout = 20000 }:get("a")`, `[null,"a Sentinel refused: NOAUTH`)

	for name, want := range map[string]string{"main": "0 of 0 alive", "mian": "no Sentinel knows"} {
		cmd := harness.Command(t, "registry", "--redis", g.Expand("127.0.0.1:{{port_s}}?master_name=")+name)
		cmd.Env = append(cmd.Environ(), "REDISCLI_AUTH=pw")
		if got := harness.Spawn(t, cmd).Wait(); !strings.Contains(got.Stdout+got.Stderr, want) {
			t.Errorf("gateway registry, with the master %s: %+v", name, got)
		}
	}
}

func TestGatewayRedisLeavesAFrozenSentinel(t *testing.T) {
	t.Parallel()
	g, master := harness.New(t), harness.StartRedis(t)
	first := startSentinel(t, g, "first", master, "")
	run := startRedisRunner(g, `sentinels = { "127.0.0.1:{{port_first}}", "127.0.0.1:{{port_second}}" }, master = "main", timeout = 300`, "")
	answers := func() bool { return run(`return red:ping()`) == `["PONG"]` }
	harness.Eventually(t, "the master", answers)
	startSentinel(t, g, "second", master, "")
	first.Signal(syscall.SIGSTOP)
	defer first.Kill()
	master.Client.ClientKillByFilter(t.Context(), "TYPE", "normal")
	harness.Eventually(t, "the other Sentinel", answers)
}

func TestGatewayRedisCoversTheCluster(t *testing.T) {
	t.Parallel()
	nodes, _ := startRedisCluster(t)
	run := startRedisRunner(harness.New(t), `cluster = { "`+nodes[0].Addr+`" }`, "")
	expectRedis(t, run,
		`for i = 1, 100 do red:set("k" .. i, i) end return red:dbsize(), #red:keys("k*"), red:keys("k77")`, `[100,100,["k77"]]`,
		`local cursor, seen, count = 0, {}, 0
		repeat
			local page = assert(red:scan(cursor, "MATCH", "k*", "COUNT", 7))
			for _, key in ipairs(page[2]) do count, seen[key] = count + (seen[key] and 0 or 1), true end
			cursor = page[1]
		until cursor == "0"
		return count`, `[100]`,
		`return red:scan("1-0-0")`, `masters have changed`,
		`return red:scan()`, `[false,"ERR invalid cursor"]`,
		`return red:keys()`, `[false,"ERR wrong number`,
		`local sha = red:script("LOAD", "return 7")
		return red:evalsha(sha, 1, "a"), red:evalsha(sha, 1, "b"), red:evalsha(sha, 1, "c"), red:script("exists", sha, "0")`, `[7,7,7,[1,0]]`,
		`return red:pipeline():del("k1"):dbsize():commit()`, `[null,"\"dbsize\" in a batch`,
		`return red:config("SET", "maxmemory", 1)`, `only one node`,
		`return red:get("k1"), red:flushdb(), red:dbsize(), red:randomkey()`, `["1","OK",0,null]`,
		`red:set("a", 1) return red:randomkey()`, `["a"]`)
	expectScriptsRunOnce(t, run)
}

func TestGatewayRedisLeavesAFrozenClusterMaster(t *testing.T) {
	t.Parallel()
	nodes, ids := startRedisCluster(t)
	bus := nodes[0].Client.ConfigGet(t.Context(), "cluster-port").Val()["cluster-port"]
	mustRedis(t, nodes[0], "config", "set", "repl-diskless-sync-delay", "0")
	replica := harness.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(harness.Port(t)))
	mustRedis(t, replica, "cluster", "meet", "127.0.0.1", nodes[0].Port, bus)
	harness.Eventually(t, "the replica", func() bool { return replica.Client.Do(t.Context(), "cluster", "replicate", ids[0]).Err() == nil })
	for _, node := range append(nodes, replica) {
		harness.Eventually(t, "the replica to be known", func() bool {
			known := node.Client.ClusterNodes(t.Context()).Val()
			return strings.Contains(known, "slave") && strings.Count(known, "master") == 3
		})
		mustRedis(t, node, "config", "set", "cluster-node-timeout", "2000")
	}
	run := startRedisRunner(harness.New(t), `cluster = { "`+nodes[1].Addr+`" }, timeout = 300`, "")
	// The key b lives on the first node.
	harness.Eventually(t, "a write", func() bool { return run(`return red:set("b", 1)`) == `["OK"]` })
	nodes[0].Signal(syscall.SIGSTOP)
	defer nodes[0].Kill()
	mustRedis(t, replica, "cluster", "failover", "takeover")
	harness.Eventually(t, "the new master", func() bool { return run(`return red:set("b", 2)`) == `["OK"]` })
	harness.Eventually(t, "a count without the old master", func() bool { return run(`return red:dbsize()`) == `[1]` })
}
