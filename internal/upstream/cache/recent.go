package cache

import (
	"sync"

	"golang.org/x/sys/unix"
)

// recentFiles keeps the files of small entries open for the rest of the second in which they
// were opened, because opening one is the dearest part of a hit. A file that is deleted or
// replaced shows by its link count. The time limit covers one that is moved.
type recentFiles struct {
	mu sync.Mutex
	// enabled holds while there is a manager to close what is left.
	enabled bool
	slots   [16]recentFile
}

// recentFile is an empty slot unless held is set.
type recentFile struct {
	name   Name
	fd     int
	opened int64
	held   bool
}

func (f recentFile) close() {
	if f.held {
		_ = unix.Close(f.fd) // it was only read
	}
}

func (r *recentFiles) slot(name Name) *recentFile { return &r.slots[int(name[0])%len(r.slots)] }

// take hands over the open file of a name, if there is one and it is still the entry.
func (r *recentFiles) take(name Name, now int64) (fd int, ok bool) {
	var file recentFile
	r.mu.Lock()
	if slot := r.slot(name); slot.name == name {
		file, *slot = *slot, file
	}
	r.mu.Unlock()
	var stat unix.Stat_t
	if file.held && file.opened == now && unix.Fstat(file.fd, &stat) == nil && stat.Nlink == 1 {
		return file.fd, true
	}
	file.close()
	return 0, false
}

// keep takes over a file, which it may close at once.
func (r *recentFiles) keep(name Name, fd int, opened int64) {
	file := recentFile{name: name, fd: fd, opened: opened, held: true}
	r.mu.Lock()
	if slot := r.slot(name); r.enabled {
		file, *slot = *slot, file
	}
	r.mu.Unlock()
	file.close()
}

// reset closes all the files, and says whether more are kept.
func (r *recentFiles) reset(enabled bool) {
	r.mu.Lock()
	files := r.slots
	clear(r.slots[:])
	r.enabled = enabled
	r.mu.Unlock()
	for _, file := range files {
		file.close()
	}
}

// sweep closes the files that have had their second.
func (r *recentFiles) sweep(now int64) {
	for i := range r.slots {
		var file recentFile
		r.mu.Lock()
		if r.slots[i].opened != now {
			file, r.slots[i] = r.slots[i], file
		}
		r.mu.Unlock()
		file.close()
	}
}
