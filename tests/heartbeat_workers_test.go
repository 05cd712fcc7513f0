package tests

import "testing"

func TestEveryWorkersRowFollowsMovesAroundAReload(t *testing.T) {
	h := newHeartbeat(t)
	next := h.startRedis(newHome)
	h.Start(`worker_processes 3; events {} http { resolver {{dns}} valid=1s; init_worker_by_lua_block {` +
		restyClient + registrar + `beat = registrar(call, "row" .. ngx.worker.id()) ` + everyTick + `} }`)
	rows := []string{"row0", "row1", "row2"}
	for _, row := range rows {
		h.awaitKey(h.old, row)
	}
	h.dns.Set(redisName, newHome)
	h.Reload()
	for _, row := range rows {
		h.awaitKey(next, row)
	}
	h.old.Client.FlushAll(t.Context())
	h.dns.Set(redisName, oldHome)
	for _, row := range rows {
		h.awaitKey(h.old, row)
	}
}
