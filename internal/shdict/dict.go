// Package shdict is the store behind lua_shared_dict: a table of strings,
// numbers, booleans and lists with expiry and least-recently-used eviction,
// shared by all workers and kept across reloads. It knows no Lua and no HTTP.
//
// Entries live in one mapping outside Go's heap, so the collector never looks
// at them and pages cost memory only once they are written. The mapping is cut
// up the way nginx cuts up a zone, so a declared size holds as many entries
// here as it does there. After Attach the mapping outlives the process.
// No method keeps a string or slice that it is given.
package shdict

import (
	"errors"
	"fmt"
	"hash/maphash"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/timer/clock"
)

// Limits on a dictionary and its keys.
const (
	MinSize   = 8 << 10
	MaxSize   = 64 << 30
	MaxKeyLen = 65535
)

// The texts of these errors are the ones that scripts see and match on.
var (
	ErrEmptyKey   = errors.New("empty key")
	ErrKeyTooLong = errors.New("key too long")
	ErrExists     = errors.New("exists")
	ErrNotFound   = errors.New("not found")
	ErrNoMemory   = errors.New("no memory")
	ErrNotNumber  = errors.New("not a number")
	ErrNotList    = errors.New("value not a list")
	ErrIsList     = errors.New("value is a list")
	ErrNilValue   = errors.New("attempt to add or replace nil values")
	ErrValueType  = errors.New("bad value type")
)

// Clock returns the time in milliseconds. It must stay above 1 and never go
// back.
type Clock func() int64

// SystemClock returns a Clock that setting the system's time does not move.
func SystemClock() Clock {
	// The system's monotonic clock is the same for the next process to attach.
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime) // every system has this clock
	start, base := time.Now(), 2+uptime.Nano()/1e6
	return func() int64 { return base + (time.Since(start) + clock.Ahead()).Milliseconds() }
}

// Dict is one shared dictionary. Its methods may be called from any goroutine.
type Dict struct {
	name  string
	size  int64
	clock Clock
	seed  maphash.Seed

	mu        sync.Mutex
	mapping   []byte
	marks     marks
	mem       slab
	index     index
	newest    ref
	oldest    ref
	nowCache  int64 // the time of the current call, or 0 before it is needed
	evictions uint64
	refusals  uint64
	users     int
	unmap     runtime.Cleanup
}

// New returns an empty dictionary of size bytes. A nil clock means
// SystemClock. The memory is returned by Release, or else when the Dict becomes unreachable.
func New(name string, size int64, clock Clock) (*Dict, error) {
	if size < MinSize || size > MaxSize {
		return nil, fmt.Errorf("size %d of shared dictionary %q is not between 8k and 64g", size, name)
	}
	mapping, err := mapMemory(int(size))
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes for shared dictionary %q: %w", size, name, err)
	}
	if clock == nil {
		clock = SystemClock()
	}
	d := &Dict{name: name, size: size, clock: clock, seed: maphash.MakeSeed(), mapping: mapping, users: 1}
	d.mem.init(mapping)
	d.index.init()
	d.reserve()
	d.unmap = runtime.AddCleanup(d, unmapMemory, mapping)
	return d, nil
}

// reservedSizes are of nginx's tree's root and log prefix, which it keeps in the
// zone. They decide which size classes own the pages of a very small one.
func (d *Dict) reservedSizes() [2]int { return [2]int{80, 30 + len(d.name)} }

func (d *Dict) reserve() (refs [2]ref) {
	for i, size := range d.reservedSizes() {
		refs[i] = d.mem.alloc(size)
	}
	return refs
}

// Retain adds a user, such as the configuration after a reload. New's caller is the first.
func (d *Dict) Retain() {
	d.lock()
	defer d.mu.Unlock()
	d.users++
}

// Release ends a use. The last returns the memory at once, since the collector does not know
// its weight. A call that comes later still finds a dictionary, empty and of the smallest size.
func (d *Dict) Release() {
	d.lock()
	defer d.mu.Unlock()
	d.users--
	if d.users != 0 {
		return
	}
	d.unmap.Stop()
	unmapMemory(d.mapping)
	d.mapping, d.marks = nil, marks{}
	d.mem, d.index, d.newest, d.oldest = slab{}, index{}, 0, 0
	d.mem.init(make([]byte, MinSize))
	d.index.init()
}

// Name returns the name that the dictionary was declared with.
func (d *Dict) Name() string { return d.name }

// Capacity returns the declared size in bytes.
func (d *Dict) Capacity() int64 { return d.size }

// FreeSpace returns the bytes in wholly unused pages. As in nginx, a small
// entry may still fit when it is 0.
func (d *Dict) FreeSpace() int64 { return d.Stats().FreeSpace }

// Stats is a dictionary's state at one moment.
type Stats struct {
	Name      string
	Capacity  int64
	FreeSpace int64
	Entries   int    // expired ones count until they are reclaimed
	Evictions uint64 // unexpired entries dropped to make room
	Refusals  uint64 // writes that failed with ErrNoMemory
}

// Stats returns a snapshot, in constant time.
func (d *Dict) Stats() Stats {
	d.lock()
	defer d.mu.Unlock()
	return Stats{
		Name:      d.name,
		Capacity:  d.size,
		FreeSpace: int64(d.mem.freePages) * pageSize,
		Entries:   d.index.count,
		Evictions: d.evictions,
		Refusals:  d.refusals,
	}
}

func (d *Dict) lock() {
	d.mu.Lock()
	d.nowCache = 0
}

// now reads the clock at most once per call, and not at all for entries that
// never expire.
func (d *Dict) now() int64 {
	if d.nowCache == 0 {
		d.nowCache = d.clock()
	}
	return d.nowCache
}

// deadline turns a lifetime in milliseconds into an entry's expiry.
func (d *Dict) deadline(ttl int64) int64 {
	const longest = 1 << 60
	if ttl <= 0 {
		return 0
	}
	return d.now() + min(ttl, longest)
}

// hashKey checks a key and hashes it, which needs no lock.
func (d *Dict) hashKey(key string) (uint32, error) {
	if err := CheckKey(key); err != nil {
		return 0, err
	}
	return uint32(maphash.String(d.seed, key)), nil
}

// CheckKey returns the error that every method would give for key, or nil.
func CheckKey(key string) error {
	switch {
	case key == "":
		return ErrEmptyKey
	case len(key) > MaxKeyLen:
		return ErrKeyTooLong
	}
	return nil
}
