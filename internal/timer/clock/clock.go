// Package clock is the time that scripts see and that their data expires by. It is
// the system's, unless `gateway test` has moved it. Socket timeouts do not use it.
package clock

import (
	"sync/atomic"
	"time"
)

var ahead atomic.Int64

// Ahead returns how far the clock has been moved.
func Ahead() time.Duration { return time.Duration(ahead.Load()) }

// Now returns the time.
func Now() time.Time {
	if by := Ahead(); by != 0 {
		return time.Now().Add(by)
	}
	return time.Now()
}

// Advance moves the clock of the whole process forward.
func Advance(by time.Duration) { ahead.Add(int64(by)) }

// Reset returns to the system's time. What was to expire must have been dropped.
func Reset() { ahead.Store(0) }
