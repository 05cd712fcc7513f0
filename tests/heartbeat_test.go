package tests

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

const (
	redisName = "redis.heartbeat.test"
	oldHome   = "127.0.0.1"
	newHome   = "127.0.0.2"
)

const heartbeatScript = `
local redis = require "resty.redis"

local function beat(premature, key)
    if premature then
        return
    end
    local red = redis:new()
    red:set_timeouts(5000, 5000, {{read_timeout}})
    local ok, err = red:connect("` + redisName + `", {{port_redis}})
    if ok then
        ok, err = red:incr(key)
    end
    if not ok then
        return ngx.log(ngx.ERR, "heartbeat failed: ", err)
    end
    red:set_keepalive(60000, 10)
end

assert(ngx.timer.at(0, beat, "first"))
assert(ngx.timer.every(0.05, beat, "beats"))
`

// A heartbeat is a gateway whose timer counts up a key in the Redis that a name leads to.
type heartbeat struct {
	*harness.Gateway
	t   *testing.T
	dns *dnstest.Server
	old *harness.Redis
}

func newHeartbeat(t *testing.T) *heartbeat {
	t.Parallel()
	h := &heartbeat{Gateway: harness.New(t), t: t, dns: dnstest.Start(t)}
	h.Vars["dns"], h.Vars["read_timeout"] = h.dns.Addr.String(), "5000"
	h.old = h.startRedis(oldHome)
	h.dns.Set(redisName, oldHome)
	return h
}

func (h *heartbeat) startRedis(ip string) *harness.Redis {
	return harness.StartRedisAt(h.t, ip, h.Port("port_redis"))
}

// start runs the gateway. The DNS server's TTL is five minutes, so only valid=
// or the gateway's own doubts can make it see a change in time.
func (h *heartbeat) start(valid, directives string) {
	h.Start(harness.HTTP("resolver {{dns}} valid=" + valid + " ipv6=off; " + directives +
		"\ninit_worker_by_lua_block {" + heartbeatScript + "}"))
}

func (h *heartbeat) count(r *harness.Redis, key string) int {
	n, _ := strconv.Atoi(r.Client.Get(h.t.Context(), key).Val())
	return n
}

func (h *heartbeat) awaitBeats(r *harness.Redis, n int) {
	h.t.Helper()
	want := h.count(r, "beats") + n
	harness.Eventually(h.t, "heartbeats on "+r.Addr, func() bool { return h.count(r, "beats") >= want })
}

func (h *heartbeat) expectNoFailure() {
	h.t.Helper()
	if h.CountLog("heartbeat failed") > 0 {
		h.t.Errorf("a heartbeat was lost:\n%s", h.Log())
	}
}

func TestHeartbeatFollowsRedisToANewAddress(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.start("1s", "")
	h.awaitBeats(h.old, 2)
	harness.Eventually(t, "the one-off timer", func() bool { return h.count(h.old, "first") == 1 })

	h.dns.Set(redisName, newHome)
	h.old.Kill()
	h.awaitBeats(next, 2)
	h.WaitLog(`\[notice\].*the addresses of "` + redisName + `" changed from 127\.0\.0\.1 to 127\.0\.0\.2`)
	if h.count(next, "first") != 0 {
		t.Error("the worker started again")
	}
	h.Stop()
}

// nginx looks in the pool before it resolves, and would stay for ever.
func TestHeartbeatLeavesALiveAddressWhenValidExpires(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.start("1s", "")
	h.awaitBeats(h.old, 2)
	h.dns.Set(redisName, newHome)
	h.awaitBeats(next, 2)
	harness.Eventually(t, "the idle connection to close", func() bool {
		return h.old.Client.InfoMap(t.Context(), "clients").Item("Clients", "connected_clients") == "1"
	})
	h.expectNoFailure()
}

func TestHeartbeatStaysPutWithFollowOff(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.start("1s", "resolver_follow off;")
	h.awaitBeats(h.old, 2)
	h.dns.Set(redisName, newHome)
	h.awaitBeats(h.old, 45) // more than valid and its extra second
	h.old.Kill()
	h.awaitBeats(next, 2)
}

func TestHeartbeatAsksAgainAfterARefusal(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.start("1h", "")
	h.awaitBeats(h.old, 5)
	if n := h.dns.Queries(redisName, dns.TypeA); n != 1 {
		t.Errorf("%d queries within valid", n)
	}
	h.dns.Set(redisName, newHome)
	h.old.Kill()
	h.awaitBeats(next, 2)
}

func TestHeartbeatAsksAgainAfterATimeout(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.Vars["read_timeout"] = "200"
	h.start("1h", "")
	h.awaitBeats(h.old, 2)
	h.dns.Set(redisName, newHome)
	h.old.Signal(syscall.SIGSTOP)
	h.awaitBeats(next, 2)
	h.WaitLog(`\[error\].*heartbeat failed: timeout, context: ngx\.timer`)
}

// outage makes DNS fail, and has every heartbeat need a new connection until
// done reports true.
func (h *heartbeat) outage(done func() bool) {
	h.awaitBeats(h.old, 2)
	h.dns.Fail(".", dns.RcodeServerFailure)
	harness.Eventually(h.t, "the answer to expire", func() bool {
		h.old.Client.ClientKillByFilter(h.t.Context(), "TYPE", "normal")
		return done()
	})
}

func TestHeartbeatOutlastsADNSOutage(t *testing.T) {
	h := newHeartbeat(t)
	h.start("1s", "")
	h.outage(func() bool { return h.CountLog("resolver: using the stale answer") > 0 })
	h.old.Client.ClientKillByFilter(t.Context(), "TYPE", "normal")
	h.awaitBeats(h.old, 3)
	h.dns.Fail(".", 0)
	h.WaitLog("no longer using the stale answer")
	if h.CountLog("could not be resolved") > 0 || h.CountLog("resolver: using the stale answer") != 1 {
		t.Errorf("log:\n%s", h.Log())
	}
}

func TestHeartbeatFailsInADNSOutageWithStaleOff(t *testing.T) {
	h := newHeartbeat(t)
	h.start("1s", "resolver_stale off;")
	h.outage(func() bool { return h.CountLog(redisName+` could not be resolved \(2: Server failure\)`) > 0 })
}

func TestHeartbeatStartsWhenTheNameAppears(t *testing.T) {
	h := newHeartbeat(t)
	h.dns.Remove(redisName)
	h.start("1h", "")
	h.WaitLog(`heartbeat failed: ` + redisName + ` could not be resolved \(3: Host not found\)`)
	h.dns.Set(redisName, oldHome)
	h.awaitBeats(h.old, 2)
}

func TestHeartbeatWaitsForTheName(t *testing.T) {
	h := newHeartbeat(t)
	h.dns.Remove(redisName)
	h.start("1h", "resolver_wait 10s;")
	harness.Eventually(t, "retries", func() bool { return h.dns.Queries(redisName, dns.TypeA) > 3 })
	h.dns.Set(redisName, oldHome)
	harness.Eventually(t, "the first heartbeat", func() bool { return h.count(h.old, "first") == 1 })
	h.expectNoFailure()
}
