package peers

import (
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/sys/histogram"
	"gateway/internal/upstream/balance"
)

// Result is how a try ended.
type Result uint8

// The results.
const (
	Answered      Result = iota // with a reply that was used, whatever its status
	Failed                      // to connect, or before the head of a reply
	TimedOut                    // likewise
	InvalidHeader               // in the reply
	BadStatus                   // one that *_next_upstream names, so that another peer was tried
	NoPeer                      // could be used
	Unresolved                  // the name that variables gave
	resultCount
)

// String is the result as a label for metrics.
func (r Result) String() string {
	return [...]string{"answered", "error", "timeout", "invalid_header", "bad_status", "no_peer", "unresolved"}[r]
}

// results are counters that an upstream hands to its namesake on a reload.
type results struct {
	counts  [resultCount]atomic.Uint64
	latency histogram.Histogram
}

func (r *results) count(result Result) { r.counts[result].Add(1) }

func (r *results) snapshot() (counts [resultCount]uint64) {
	for i := range r.counts {
		counts[i] = r.counts[i].Load()
	}
	return counts
}

// CountLatency adds the time that the head of a reply took to the metrics.
func (t *Tries) CountLatency(d time.Duration) {
	if u := t.to.Group; u != nil {
		u.results.latency.Observe(d)
	} else {
		t.to.dynamic.latency.Observe(d)
	}
}

// Dynamic is the name under which Snapshot counts the addresses that variables gave.
const Dynamic = "(variables)"

// Info describes an upstream at one moment.
type Info struct {
	// Name is the block's, or the host and port that a *_pass spells out, or Dynamic.
	Name string
	// Scripted is set if balancer_by_lua chooses, so that Peers may be mere placeholders.
	Scripted bool
	Peers    []balance.PeerInfo
	// Idle counts the connections in the keepalive pool.
	Idle int
	// Results counts tries since the process started, and is indexed by Result.
	Results [resultCount]uint64
	// Latency has the times given to CountLatency.
	Latency *histogram.Histogram
}

// Snapshot describes the upstreams of a configuration. Any goroutine may call it.
func (f *Family) Snapshot(cfg *config.Config) []Info {
	reg, now := f.registries.Of(cfg), time.Now()
	infos := make([]Info, 0, len(reg.all)+1)
	for _, u := range reg.all {
		infos = append(infos, Info{
			Name: u.Name, Scripted: u.script != nil,
			Peers: u.balancer.Snapshot(now), Idle: u.pool.Len(), Results: u.results.snapshot(), Latency: &u.results.latency,
		})
	}
	if reg.dynamic != nil && reg.dynamic.snapshot() != [resultCount]uint64{} {
		infos = append(infos, Info{Name: Dynamic, Results: reg.dynamic.snapshot(), Latency: &reg.dynamic.latency})
	}
	return infos
}
