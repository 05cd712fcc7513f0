// Package clock reads the monotonic clock, and keeps the latest reading for code
// that asks too often to read it anew. It starts no goroutine.
package clock

import (
	"sync/atomic"
	"time"
)

// The epoch is set back so that no reading is near zero, which callers use for never.
var epoch = time.Now().Add(-time.Second)

// latest is in milliseconds, so that all cores share it and seldom write it.
var latest atomic.Int64

func init() { Now() }

// Now returns the time since an instant before the process began.
func Now() time.Duration {
	now := time.Since(epoch)
	for known := latest.Load(); known < now.Milliseconds(); known = latest.Load() {
		latest.CompareAndSwap(known, now.Milliseconds())
	}
	return now
}

// LatestMillis returns the latest result of Now on any goroutine, in milliseconds.
func LatestMillis() int64 { return latest.Load() }
