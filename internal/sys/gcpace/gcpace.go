// Package gcpace keeps Go's collector from running all the time on a small heap,
// and makes it run when descriptors wait for it. It also knows how large the heap may get.
//
// By default a collection starts when the heap has doubled. A gateway holds only
// a few megabytes and makes garbage with every request, so it would collect every
// thousand requests or so, and empty its pools each time.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// headroom is the least garbage between collections. Past it, the heap doubles as
// usual. More saves little, and costs page faults and resident memory.
const headroom = 16 << 20

// runtimeMinimum is the heap below which Go does not collect at 100%. It grows with the percentage.
const runtimeMinimum = 4 << 20

// Start paces the collector from now on, unless GOGC is set. A memory limit still comes first.
var Start = sync.OnceFunc(func() { afterNextCollection(os.Getenv("GOGC") == "") })

func percent(scanned uint64) int {
	return int(max(100, 100*headroom/max(scanned, runtimeMinimum)))
}

func afterNextCollection(paces bool) {
	// Something with a pointer is never batched with other small objects, so it dies alone.
	runtime.AddCleanup(new(*byte), func(struct{}) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		metrics.Read(samples)
		afterNextCollection(paces)
		if samples[0].Value.Uint64() > uint64(Limit()) {
			reportShortage()
		}
		if paces {
			debug.SetGCPercent(percent(samples[0].Value.Uint64() + samples[1].Value.Uint64()))
		}
	}, struct{}{})
}

// CollectSoon is for the end of a configuration, whose scripts may have left files and
// processes to the collector. It waits a moment, for the last references to go.
func CollectSoon() {
	const delay = 200 * time.Millisecond
	if !collectionDue.Swap(true) {
		time.AfterFunc(delay, func() {
			collectionDue.Store(false)
			runtime.GC()
		})
	}
}

var collectionDue atomic.Bool
