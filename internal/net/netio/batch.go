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

// crowd counts down the polls since one found several sockets ready.
var crowd atomic.Int32

const crowdMemory = 4

func notePoll(events int) {
	switch left := crowd.Load(); {
	case events > 2 && left != crowdMemory:
		crowd.Store(crowdMemory)
	case events <= 2 && left > 0:
		crowd.Store(left - 1)
	}
}

// Crowded reports whether other requests are likely to be ready to run.
func Crowded() bool { return crowd.Load() > 0 }

// Gather lets the requests that are ready reach this step too. The caller should hold no lock.
func Gather() {
	if Crowded() {
		runtime.Gosched()
	}
}
