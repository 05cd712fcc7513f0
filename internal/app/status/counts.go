package status

import (
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
)

// latencyBounds are the upper bounds of the histogram's buckets.
var latencyBounds = [...]time.Duration{
	250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, time.Minute,
}

// counts is what the monitor counts itself. They are plain atomics, turned into
// metrics when scraped, because a labelled metric costs a hash and a lock per request.
type counts struct {
	byStatus [1000]atomic.Uint64
	// byLatency has a last bucket for what is beyond every bound.
	byLatency    [len(latencyBounds) + 1]atomic.Uint64
	microseconds atomic.Int64

	reloads, failedReloads atomic.Uint64
	lastReloadFailed       atomic.Bool
}

// Watch counts the requests of a configuration. Call it before the start.
func (m *Monitor) Watch(cfg *config.Config) { httpcore.ServiceOf(cfg).Observe(m.counts.observe) }

func (c *counts) observe(r *httpcore.Request) {
	c.byStatus[min(uint(r.FinalStatus()), uint(len(c.byStatus)-1))].Add(1)
	took, bucket := time.Since(r.Start), 0
	for bucket < len(latencyBounds) && took > latencyBounds[bucket] {
		bucket++
	}
	c.byLatency[bucket].Add(1)
	c.microseconds.Add(took.Microseconds())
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
