package status

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/lua"
	"gateway/internal/sys/histogram"
)

// counts is what the monitor counts itself. They are plain atomics, turned into
// metrics when scraped, because a labelled metric costs a hash and a lock per request.
type counts struct {
	mu        sync.Mutex
	listeners map[string]*listenerCounts

	reloads, failedReloads atomic.Uint64
	lastReloadFailed       atomic.Bool
}

type statusCounts [1000]atomic.Uint64

// listenerCounts are those of one listen address.
type listenerCounts struct {
	// byGRPCStatus starts at httpcore.NotGRPC. Each is made at its first request.
	byGRPCStatus [httpcore.MaxGRPCStatus - httpcore.NotGRPC + 1]atomic.Pointer[statusCounts]
	latency      histogram.Histogram
}

// Watch counts the requests of a configuration, and times its handlers and upstreams. Call it before the start.
func (m *Monitor) Watch(cfg *config.Config) {
	cfg.Measured = true
	lua.TimePhases(cfg)
	var byAddress sync.Map
	httpcore.ServiceOf(cfg).Observe(func(r *httpcore.Request) {
		listener, known := byAddress.Load(r.Address)
		if !known {
			listener = m.counts.listener(r.Address.Spec.String())
			byAddress.Store(r.Address, listener)
		}
		listener.(*listenerCounts).observe(r)
	})
}

// listener returns the counts of an address, which outlive reloads. Past the bound, addresses share theirs.
func (c *counts) listener(name string) *listenerCounts {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listeners == nil {
		c.listeners = map[string]*listenerCounts{}
	}
	if c.listeners[name] == nil && len(c.listeners) >= maxRuntimeLabels {
		name = "other"
	}
	if c.listeners[name] == nil {
		c.listeners[name] = new(listenerCounts)
	}
	return c.listeners[name]
}

func (c *counts) byListener() map[string]*listenerCounts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.listeners)
}

func (c *listenerCounts) observe(r *httpcore.Request) {
	slot := &c.byGRPCStatus[r.GRPCStatus()-httpcore.NotGRPC]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, new(statusCounts))
	}
	byStatus := slot.Load()
	byStatus[min(uint(r.FinalStatus()), uint(len(byStatus)-1))].Add(1)
	c.latency.Observe(time.Since(r.Start))
}

// each visits the counts that are not zero.
func (c *listenerCounts) each(visit func(grpcStatus, status int, n uint64)) {
	for i := range c.byGRPCStatus {
		if byStatus := c.byGRPCStatus[i].Load(); byStatus != nil {
			for status := range byStatus {
				if n := byStatus[status].Load(); n > 0 {
					visit(i+httpcore.NotGRPC, status, n)
				}
			}
		}
	}
}

// Reloaded counts a reload, which failed if err is not nil.
func (m *Monitor) Reloaded(err error) {
	m.counts.lastReloadFailed.Store(err != nil)
	if err != nil {
		m.counts.failedReloads.Add(1)
	} else {
		m.counts.reloads.Add(1)
	}
}
