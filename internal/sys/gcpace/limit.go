package gcpace

import (
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// limits bound the live heap. Each is none if there is no such limit.
type limits struct {
	// chosen is the user's, and system follows from those that would end the process.
	chosen, system int64
}

// LargeBlock is the size from which an allocation asks Admit first. Go cannot recover from
// one that fails. Smaller ones are noticed after a collection.
const LargeBlock = 1 << 20

const none = math.MaxInt64

var current atomic.Pointer[limits]

// Fit makes the collector work harder as a limit nears, where it would otherwise let
// garbage double the heap, and sets the limits of Admit and OnShortage. chosen bounds the
// live heap unless it is 0. outside is the most that the process maps apart from the heap.
func Fit(chosen, outside int64) {
	Start()
	l, ceiling := limits{none, none}, int64(none)
	if limit := cgroupLimit(os.DirFS("/")); limit != none {
		// A tenth is left for the program and socket buffers. What is outside is often
		// declared far larger than it ever gets.
		ceiling = max(limit-limit/10-outside, limit/2)
	}
	var data syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &data); err == nil && data.Cur < 1<<60 {
		// This one counts addresses, which Go never gives back, and cannot always reuse.
		ceiling = min(ceiling, int64(data.Cur)/10*6)
	}
	if ceiling != none {
		l.system = ceiling / 10 * 8
	}
	if chosen > 0 && chosen < l.system {
		// The margin is for garbage, and for what the runtime itself takes.
		l.chosen, ceiling = chosen, min(ceiling, chosen+max(chosen/4, 2*headroom))
	}
	current.Store(&l)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(ceiling)
	}
}

// Limit returns how large the live heap may get.
func Limit() int {
	if l := current.Load(); l != nil {
		return int(min(l.chosen, l.system))
	}
	return none
}

// Admit reports whether there is room for a block of n bytes. It collects before it refuses.
func Admit(n int) bool {
	if n < LargeBlock || Limit() == none {
		return true
	}
	l, size := current.Load(), int64(n)
	// A block is often copied once more, and may not fit where others were freed.
	room := min(l.chosen-size, l.system-2*size)
	fits := func() bool { return int64(read("/memory/classes/heap/objects:bytes")) <= room }
	if room > 0 && !fits() {
		runtime.GC()
	}
	return fits()
}

// Heap returns the size of the heap after the last collection, and all that was ever allocated.
func Heap() (live, allocated int) { return read("/gc/heap/live:bytes"), read("/gc/heap/allocs:bytes") }

func read(metric string) int {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

var listeners = struct {
	sync.Mutex
	all map[*func()]struct{}
}{all: map[*func()]struct{}{}}

// OnShortage has fn, which must not block, called after each collection that leaves
// more than Limit, until stop is called.
func OnShortage(fn func()) (stop func()) {
	listeners.Lock()
	defer listeners.Unlock()
	listeners.all[&fn] = struct{}{}
	return func() {
		listeners.Lock()
		defer listeners.Unlock()
		delete(listeners.all, &fn)
	}
}

func reportShortage() {
	listeners.Lock()
	all := slices.Collect(maps.Keys(listeners.all))
	listeners.Unlock()
	for _, fn := range all {
		(*fn)()
	}
}

// cgroupLimit returns the lowest limit of this process's cgroup and those above it.
func cgroupLimit(root fs.FS) int64 {
	limit := int64(none)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // Without it there is no limit.
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || !path.IsAbs(fields[2]) {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if fields[1] == "memory" {
			mount, file = mount+"/memory", "memory.limit_in_bytes"
		} else if fields[1] != "" {
			continue
		}
		for group := path.Clean(fields[2]); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file))
			// Version 2 says "max" for none, and version 1 a number near the largest.
			if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && n < 1<<60 {
				limit = min(limit, n)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
