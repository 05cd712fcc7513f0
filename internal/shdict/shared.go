package shdict

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A dictionary that outlives its process is a file in memory: a header, one commit
// mark for each place where an entry can start, and then the zone. Only the header,
// the marks, the marked entries and their lists' forward links are trusted after
// a kill. Everything else is rebuilt from those.
const (
	layoutMagic   = 0x74636964 // "dict"
	layoutVersion = 1
	marksOffset   = 64
	// markShift turns a ref into the number of its mark: an entry takes at least 128 bytes.
	markShift = 7 - minShift
)

type header struct {
	magic, version uint32
	size           int64
	// top is the highest entry that was ever marked.
	top ref
	// reserved are the allocations that stand for nginx's own.
	reserved [2]ref
}

// marks records which entries are whole. The zero value, in a private dictionary, records nothing.
type marks struct {
	header *header
	bits   []byte
}

// set follows the last store to an entry. A kill stops a process between two
// instructions and loses no store, so the order of the code is all that is needed.
func (m *marks) set(r ref) {
	if m.header != nil {
		m.header.top = max(m.header.top, r)
		m.bits[r>>markShift/8] |= 1 << (r >> markShift % 8)
	}
}

// clear comes before the first store that could leave an entry half written.
func (m *marks) clear(r ref) {
	if m.header != nil {
		m.bits[r>>markShift/8] &^= 1 << (r >> markShift % 8)
	}
}

func (m *marks) has(r ref) bool {
	return r != 0 && r <= m.header.top && r%(1<<markShift) == 0 && m.bits[r>>markShift/8]&(1<<(r>>markShift%8)) != 0
}

func zoneOffset(size int64) int64 {
	return (marksOffset + size>>(markShift+minShift)/8 + 1 + pageSize - 1) &^ (pageSize - 1)
}

// ErrLayout refuses a file that holds something other than this version's dictionary of this size.
var ErrLayout = errors.New("unknown layout")

// Attach drops what d holds and moves it into file, which is empty or was left by
// an earlier Attach. The entries there come back whole or not at all, however their
// process ended. Only one Dict may use a file at a time. The caller closes file.
func (d *Dict) Attach(file *os.File) error { return d.attach(file, unix.MAP_SHARED) }

// AttachCopy is Attach, except that no change reaches the file.
func (d *Dict) AttachCopy(file *os.File) error { return d.attach(file, unix.MAP_PRIVATE) }

func (d *Dict) attach(file *os.File, sharing int) error {
	offset := zoneOffset(d.size)
	info, err := file.Stat()
	switch {
	case err == nil && info.Size() == 0:
		err = file.Truncate(offset + d.size)
	case err == nil && info.Size() != offset+d.size:
		err = ErrLayout
	}
	if err != nil {
		return err
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(offset+d.size), unix.PROT_READ|unix.PROT_WRITE, sharing|unix.MAP_NORESERVE)
	if err != nil {
		return err
	}
	avoidHugePages(mapping)
	h := (*header)(unsafe.Pointer(&mapping[0]))
	if h.magic != 0 && (h.magic != layoutMagic || h.version != layoutVersion || h.size != d.size || int64(h.top)<<minShift >= d.size) {
		defer unmapMemory(mapping)
		return fmt.Errorf("%w: version %d, %d bytes", ErrLayout, h.version, h.size)
	}

	d.lock()
	defer d.mu.Unlock()
	d.unmap.Stop()
	unmapMemory(d.mapping)
	d.mapping, d.unmap = mapping, runtime.AddCleanup(d, unmapMemory, mapping)
	d.marks = marks{h, mapping[marksOffset:offset]}
	d.mem, d.index, d.newest, d.oldest = slab{}, index{}, 0, 0
	d.index.init()
	if h.magic != 0 {
		d.rebuild(mapping[offset:])
		return nil
	}
	d.mem.init(mapping[offset:])
	h.version, h.size, h.reserved = layoutVersion, d.size, d.reserve()
	h.magic = layoutMagic
	return nil
}
