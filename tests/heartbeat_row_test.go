package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

// registryScript writes its row once, and again only after a failed beat, as
// CubeProxy's does. docs/cubeproxy.md describes the trap and its remedies.
const registryScript = `
local registered = false
ngx.timer.every(0.05, function()
    local red = require("resty.redis"):new()
    local ok = red:connect("` + redisName + `", {{port_redis}})
    if ok and not registered then
        ok = red:incr("row")
    end
    registered = ok and red:incr("beats") and true
    red:set_keepalive()
end)
`

// moveToEmptyRedis returns once beats arrive at the new Redis. The old one
// stays up, so that none fails.
func moveToEmptyRedis(t *testing.T, script string) (*heartbeat, *harness.Redis) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.Start(harness.HTTP("resolver {{dns}} valid=1s; init_worker_by_lua_block {" + script + "}"))
	h.awaitBeats(h.old, 2)
	h.dns.Set(redisName, newHome)
	h.awaitBeats(next, 3)
	return h, next
}

func TestReloadWritesTheRowToAnEmptyRedis(t *testing.T) {
	h, next := moveToEmptyRedis(t, registryScript)
	if h.count(next, "row") != 0 {
		t.Fatal("the row was written although no beat failed")
	}
	h.Reload()
	harness.Eventually(t, "the row", func() bool { return h.count(next, "row") > 0 })
}

func TestRowOnEveryBeatReachesAnEmptyRedis(t *testing.T) {
	h, next := moveToEmptyRedis(t, strings.Replace(registryScript, "if ok and not registered then", "if ok then", 1))
	if h.count(next, "row") == 0 {
		t.Error("no row")
	}
}
