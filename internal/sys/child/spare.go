package child

import (
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
)

var (
	hasSpareThreads atomic.Bool
	sparing         sync.Mutex
)

// KeepSpareThreads has Go start the threads that it may need later. Go ends the
// process if it is refused one, and programs that scripts start can fill a task limit.
// It keeps idle threads for good, so after this only those programs are refused.
func KeepSpareThreads() {
	sparing.Lock()
	defer sparing.Unlock()
	if hasSpareThreads.Swap(true) {
		return
	}
	room := TaskRoom()
	if room == math.MaxInt {
		return
	}
	// Each processor needs one, and each system call that blocks needs another.
	count := min(8*runtime.GOMAXPROCS(0), runtime.GOMAXPROCS(0)+32, max(room/2, 0))
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// highestPid is Linux's, and above that of any other system.
const highestPid = 1 << 22

var (
	firstUnusedID = sync.OnceValue(func() int { return highestPid + rand.IntN(1<<30) })
	unusedIDs     atomic.Int64
)

// UnusedID returns a new number that no process can have. Two gateways are unlikely to give the same.
func UnusedID() int { return firstUnusedID() + int(unusedIDs.Add(1)) }
