package netio

import (
	"runtime"
	"sync/atomic"
)

// A write wakes its peer, and on a busy machine the peer takes the processor and
// its caches. So when many sockets are ready at once, writers first let the others
// catch up: requests then go through each step together, with that step's code
// still in the cache, and the peer wakes once for many writes. A lone request
// never waits.

// busyPolls counts down the polls since one found several sockets ready.
var busyPolls atomic.Int32

const busyPollLimit = 4

func notePoll(events int) {
	switch left := busyPolls.Load(); {
	case events > 2 && left != busyPollLimit:
		busyPolls.Store(busyPollLimit)
	case events <= 2 && left > 0:
		busyPolls.Store(left - 1)
	}
}

// UnderLoad reports whether other requests are likely to be ready to run.
func UnderLoad() bool { return busyPolls.Load() > 0 }

// Gather lets the requests that are ready reach this step too. The caller should hold no lock.
func Gather() {
	if UnderLoad() {
		runtime.Gosched()
	}
}
