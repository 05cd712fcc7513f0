package tests

import (
	"testing"

	"gateway/tests/harness"
)

// The trap and the remedies of "When Redis moves and is empty" in docs/cubeproxy.md.

// moveToEmptyRedis runs a heartbeat that writes its row when condition holds, and
// moves it to an empty Redis with no beat lost.
func moveToEmptyRedis(t *testing.T, condition string) (h *heartbeat, hasRow func() bool) {
	h = newHeartbeat(t)
	empty := h.startRedis(newHome)
	h.Start(harness.HTTP(`resolver {{dns}} valid=1s ipv6=off; init_worker_by_lua_block {
		local registered = false
		ngx.timer.every(0.05, function()
			local red = require("resty.redis"):new()
			local ok = red:connect("` + redisName + `", {{port_redis}})
			if ok and ` + condition + ` then ok = red:set("row", "here") end
			registered = ok and red:incr("beats") and red:set_keepalive()
		end)
	}`))
	h.awaitBeats(h.old, 2)
	h.dns.Set(redisName, newHome)
	h.awaitBeats(empty, 2)
	return h, func() bool { return empty.Client.Get(t.Context(), "row").Val() == "here" }
}

func TestReloadRestoresARowThatIsWrittenOnce(t *testing.T) {
	h, hasRow := moveToEmptyRedis(t, "not registered")
	if hasRow() {
		t.Fatal("a beat failed during the move")
	}
	h.Reload()
	harness.Eventually(t, "the row", hasRow)
}

func TestRowWrittenOnEveryBeatFollowsRedis(t *testing.T) {
	if _, hasRow := moveToEmptyRedis(t, "true"); !hasRow() {
		t.Error("the row is missing")
	}
}
