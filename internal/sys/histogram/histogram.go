// Package histogram counts durations in fixed buckets. They are plain atomics, turned into
// metrics when scraped, because a labelled metric costs a hash and a lock for each sample.
package histogram

import (
	"sync/atomic"
	"time"
)

// bounds are the upper bounds of the buckets.
var bounds = [...]time.Duration{
	50 * time.Microsecond, 250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, time.Minute,
}

// Histogram may be used from any goroutine. The zero value is empty.
type Histogram struct {
	// A float would need a loop to add, and nanoseconds would overflow in days under many long requests.
	microseconds atomic.Uint64
	// buckets has a last one for what is beyond every bound.
	buckets [len(bounds) + 1]atomic.Uint64
}

// Observe adds a sample.
func (h *Histogram) Observe(d time.Duration) {
	bucket := 0
	for bucket < len(bounds) && d > bounds[bucket] {
		bucket++
	}
	h.buckets[bucket].Add(1)
	h.microseconds.Add(uint64((max(d, 0) + time.Microsecond/2) / time.Microsecond))
}

// Snapshot returns the count, the sum in seconds, and how many samples were at most each bound, in seconds.
func (h *Histogram) Snapshot() (count uint64, sum float64, atMost map[float64]uint64) {
	atMost = make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		count += h.buckets[i].Load()
		atMost[bound.Seconds()] = count
	}
	return count + h.buckets[len(bounds)].Load(), float64(h.microseconds.Load()) / 1e6, atMost
}
