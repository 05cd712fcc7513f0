// Package cache keeps replies in files: their format, the index of a folder, its limits, and
// the locks on entries that are being fetched. It knows no HTTP and no configuration.
//
// The files are the truth. The index only orders them for removal, so a file may be deleted
// at any time, and an entry is found before the folder has been read.
package cache

import (
	"crypto/md5" //nolint:gosec // it names files as nginx does, and a file holds its whole key
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/timer/clock"
)

// Name identifies an entry in its zone.
type Name [md5.Size]byte

// NameOf returns the name for a key.
func NameOf(key []byte) Name { return md5.Sum(key) } //nolint:gosec // as above

// Layout is where a zone's files are.
type Layout struct {
	Folder string
	// Levels are the lengths of the names of nested folders, up to the first 0.
	Levels [3]int
}

func (l *Layout) appendPath(path []byte, name Name) []byte {
	var text [2 * len(name)]byte
	hex.Encode(text[:], name[:])
	path = append(append(path, l.Folder...), '/')
	end := len(text)
	for _, length := range l.Levels {
		if length > 0 {
			path, end = append(append(path, text[end-length:end]...), '/'), end-length
		}
	}
	return append(path, text[:]...)
}

// Path returns the file of an entry.
func (l *Layout) Path(name Name) string {
	var space [256]byte
	return string(l.appendPath(space[:0], name))
}

// Limits say when entries are removed, the least recently used first.
type Limits struct {
	// Entries bounds the index. MaxSize and MinFree are in bytes.
	Entries          int
	MaxSize, MinFree int64
	Inactive         time.Duration
}

// Zone is one folder of entries. Any goroutine may use it.
type Zone struct {
	Layout
	// Clock stands in for time.Now.
	Clock func() time.Time
	// WriteErrors counts the entries that could not be stored, and Evictions those that limits removed.
	WriteErrors, Evictions atomic.Int64

	mu     sync.Mutex
	limits Limits
	index  index
	locks  map[Name]*Lock
	recent recentFiles
	manager
}

// NewZone returns a zone, which touches no file until it is used.
func NewZone(layout Layout) *Zone {
	return &Zone{Layout: layout, Clock: clock.Now, index: newIndex(), locks: map[Name]*Lock{}, manager: manager{wake: make(chan struct{}, 1)}}
}

// Now is the zone's time, in Unix seconds.
func (z *Zone) Now() int64 { return z.Clock().Unix() }

// Usage returns how many names the index has, and the disk space of their files.
func (z *Zone) Usage() (entries int, bytes int64) {
	z.mu.Lock()
	defer z.mu.Unlock()
	return len(z.index.places), z.index.size
}

// update changes the record of a name, which it makes the most recently used.
func (z *Zone) update(name Name, change func(*record)) {
	now := z.Now()
	z.mu.Lock()
	defer z.mu.Unlock()
	r := z.index.touch(name, now)
	z.index.size -= r.size
	change(r)
	z.index.size += r.size
	if z.overfull() {
		z.wakeManager()
	}
}

// CountUse counts a request for an entry that is missing, and returns how many there have been.
func (z *Zone) CountUse(name Name) (uses int) {
	z.update(name, func(r *record) {
		r.uses = min(r.uses+1, 1<<30)
		uses = int(r.uses)
	})
	return uses
}

// Refuse has Find give a status in place of the entry, up to a time. It is kept in memory only.
func (z *Zone) Refuse(name Name, status int, until int64) {
	z.update(name, func(r *record) { r.status, r.statusUntil = uint16(status), until })
}

// Lock says that a request is fetching an entry.
type Lock struct {
	// Released is closed by Release.
	Released chan struct{}
	// Expires is when another request may take the lock over. It is zero for never.
	Expires time.Time

	zone *Zone
	name Name
	once sync.Once
}

// Lock returns a new lock on the name and true, or else the one that another request holds.
// With a positive age, a lock can be taken over after that long.
func (z *Zone) Lock(name Name, age time.Duration) (lock *Lock, taken bool) {
	now := z.Clock()
	z.mu.Lock()
	defer z.mu.Unlock()
	if held := z.locks[name]; held != nil && (age <= 0 || now.Before(held.Expires)) {
		return held, false
	}
	lock = &Lock{Released: make(chan struct{}), zone: z, name: name}
	if age > 0 {
		lock.Expires = now.Add(age)
	}
	z.locks[name] = lock
	return lock, true
}

// Release may be called more than once, and on nil.
func (l *Lock) Release() {
	if l == nil {
		return
	}
	l.once.Do(func() {
		l.zone.mu.Lock()
		defer l.zone.mu.Unlock()
		if l.zone.locks[l.name] == l {
			delete(l.zone.locks, l.name)
		}
		close(l.Released)
	})
}
