package gcpace

import (
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// fewDescriptors are never worth a collection.
	fewDescriptors = 32
	// limitShare is the part of the process's limit that is worth one at any cost.
	limitShare = 8
	// rest is how many times its own length a collection is followed by no other, below that.
	rest = 19
)

// The descriptors opened since the last collection made for them, and not closed.
var unclosed struct {
	sync.Mutex
	count    int
	round    uint64
	restedAt time.Time
}

// Descriptors stands for some that a script may drop, leaving them to the collector to
// close. They weigh nothing on the heap, so they would run out long before it came.
type Descriptors struct {
	count int
	round uint64
}

// Opened counts n descriptors, and first collects if many before them are still open.
func Opened(n int) Descriptors {
	u := &unclosed
	u.Lock()
	defer u.Unlock()
	if u.count >= fewDescriptors && (time.Now().After(u.restedAt) || nearLimit(u.count)) {
		start := time.Now()
		runtime.GC()
		u.count, u.round, u.restedAt = 0, u.round+1, time.Now().Add(rest*time.Since(start))
	}
	u.count += n
	return Descriptors{n, u.round}
}

func nearLimit(count int) bool {
	var limit syscall.Rlimit
	return syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil || uint64(count) >= limit.Cur/limitShare
}

// Closed takes them off the count. It does nothing the second time, or for the zero value.
func (d *Descriptors) Closed() {
	if d.count == 0 {
		return
	}
	unclosed.Lock()
	defer unclosed.Unlock()
	if d.round == unclosed.round {
		unclosed.count -= d.count
	}
	d.count = 0
}
