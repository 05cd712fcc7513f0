// Package spool keeps a copy of the log lines that a process has gathered, in memory
// that its supervisor can read once the process has died. It writes to no log.
package spool

import (
	"bytes"
	"io/fs"
	"os"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Each log has a slot in the file, which costs memory only as it fills.
const (
	slotSize = 192 << 10
	halfSize = 92 << 10
)

// slot has two halves, so that one gathers while the other is written. Writer and
// reader are the same program, so the layout needs no version.
type slot struct {
	gathering uint32
	length    [2]uint32
	// While the other half is written to a regular file, these are that file's before the write.
	inode, size uint64
	path        [unix.PathMax]byte
	lines       [2][halfSize]byte
}

// Provider is a hostio.Host whose process has a supervisor.
type Provider interface{ Spools() *Area }

// Area is the spools of one process.
type Area struct {
	file *os.File

	mu   sync.Mutex
	size int64
	free []int64
}

// NewArea takes over an empty file.
func NewArea(file *os.File) *Area { return &Area{file: file} }

// Spool is the lines for one log. Add and Turn need one lock, and Turn, Writing and
// Written another. A nil Spool keeps nothing.
type Spool struct {
	*slot
	full bool
}

// New returns a spool for the log at path. Its slot is used again once it is unreachable.
func (a *Area) New(path string) (*Spool, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.free) == 0 {
		if err := a.file.Truncate(a.size + slotSize); err != nil {
			return nil, err
		}
		a.free, a.size = append(a.free, a.size), a.size+slotSize
	}
	offset := a.free[len(a.free)-1]
	memory, err := unix.Mmap(int(a.file.Fd()), offset, slotSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	a.free = a.free[:len(a.free)-1]
	s := &Spool{slot: (*slot)(unsafe.Pointer(&memory[0]))}
	s.length, s.inode, s.path = [2]uint32{}, 0, [unix.PathMax]byte{}
	copy(s.path[:], path)
	runtime.AddCleanup(s, func(offset int64) {
		_ = unix.Munmap(memory) // fails only for a slice that Mmap did not return
		a.mu.Lock()
		defer a.mu.Unlock()
		a.free = append(a.free, offset)
	}, offset)
	return s, nil
}

// Add keeps a line. The caller writes its batch out before the spool is full, so a
// line that finds no room is of a request that has not ended.
func (s *Spool) Add(line []byte) {
	if s == nil {
		return
	}
	length := &s.length[s.gathering]
	s.full = s.full || int(*length)+len(line) > halfSize
	if !s.full {
		*length += uint32(copy(s.lines[s.gathering][*length:], line))
	}
	runtime.KeepAlive(s)
}

// Turn sets aside the lines so far, to be written.
func (s *Spool) Turn() {
	if s != nil {
		s.gathering, s.full = 1-s.gathering, false
		runtime.KeepAlive(s)
	}
}

// File is a log that can be examined.
type File interface{ Stat() (fs.FileInfo, error) }

// Writing comes just before those lines are written to log. It notes where they
// will start, so that Recover repeats none that arrived.
func (s *Spool) Writing(log File) {
	if s == nil {
		return
	}
	inode, size := measure(log)
	s.size = size
	s.inode = inode
	runtime.KeepAlive(s)
}

// Written forgets those lines.
func (s *Spool) Written() {
	if s != nil {
		s.length[1-s.gathering] = 0
		s.inode = 0
		runtime.KeepAlive(s)
	}
}

// measure gives zeros for anything but a regular file.
func measure(log File) (inode, size uint64) {
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, 0
	}
	return info.Sys().(*syscall.Stat_t).Ino, uint64(info.Size())
}

// Remainder is what a dead process had gathered for one log.
type Remainder struct{ slot *slot }

// Recover calls found for each log with lines in the area of a process that has ended.
func Recover(area *os.File, found func(path string, r Remainder)) {
	s := new(slot)
	raw := unsafe.Slice((*byte)(unsafe.Pointer(s)), unsafe.Sizeof(*s))
	for offset := int64(0); ; offset += slotSize {
		// Slots are given out in order, so one without a path is past the last.
		if _, err := area.ReadAt(raw, offset); err != nil || s.path[0] == 0 {
			return
		}
		if s.length != [2]uint32{} {
			path, _, _ := bytes.Cut(s.path[:], []byte{0})
			found(string(path), Remainder{s})
		}
	}
}

// MissingFrom returns the lines, or the rest of a line, that log did not get. A pipe
// cannot be measured, so it may get a batch twice.
func (r Remainder) MissingFrom(log File) []byte {
	s := r.slot
	half := func(i uint32) []byte { return s.lines[i%2][:min(s.length[i%2], halfSize)] }
	older := half(s.gathering + 1)
	if inode, size := measure(log); s.inode != 0 && inode == s.inode && size > s.size {
		older = older[min(size-s.size, uint64(len(older))):]
	}
	return append(bytes.Clone(older), half(s.gathering)...)
}
