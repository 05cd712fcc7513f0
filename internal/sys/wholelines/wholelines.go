// Package wholelines writes lines to a file that has other writers, so that no line is cut
// by another. It does not open, buffer or close anything.
package wholelines

import (
	"bytes"
	"io/fs"
	"os"
	"sync"
	"syscall"
)

// pipeAtomic is Linux's PIPE_BUF: the most that a pipe takes in one piece.
const pipeAtomic = 4096

// Writer is safe for concurrent use.
type Writer struct {
	file *os.File
	mode fs.FileMode
	id   identity
}

// identity is the same for all descriptors of one file.
type identity struct{ device, inode uint64 }

func identify(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on darwin.
}

// New returns a writer to file. One that cannot be examined counts as a regular file.
func New(file *os.File) Writer {
	w := Writer{file: file}
	if info, err := file.Stat(); err == nil {
		w.mode, w.id = info.Mode(), identify(info)
	}
	return w
}

// WritesTo reports whether info is of the writer's file.
func (w Writer) WritesTo(info fs.FileInfo) bool { return w.id == identify(info) }

// Regular reports whether the file is on a disk. A write to any other may wait for a reader.
func (w Writer) Regular() bool { return w.mode.IsRegular() }

// Write gives a file all of p in one system call. A pipe or socket gets as many lines at a time
// as other processes cannot cut into. A longer line is safe from this process's writers only.
func (w Writer) Write(p []byte) (written int, err error) {
	if w.mode&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return w.file.Write(p)
	}
	defer w.id.unlock(w.id.lock())
	for written < len(p) && err == nil {
		var n int
		n, err = w.file.Write(firstPiece(p[written:]))
		written += n
	}
	return written, err
}

func firstPiece(p []byte) []byte {
	if len(p) <= pipeAtomic {
		return p
	}
	if end := bytes.LastIndexByte(p[:pipeAtomic], '\n'); end >= 0 {
		return p[:end+1]
	}
	if end := bytes.IndexByte(p, '\n'); end >= 0 {
		return p[:end+1]
	}
	return p
}

// A pipe is shared by logs, scripts and configurations that know nothing of each other,
// so its lock is the process's. It exists while somebody holds or awaits it.
var (
	locksMu sync.Mutex
	locks   = map[identity]*pipeLock{}
)

type pipeLock struct {
	sync.Mutex
	users int // guarded by locksMu
}

func (id identity) lock() *pipeLock {
	locksMu.Lock()
	l := locks[id]
	if l == nil {
		l = new(pipeLock)
		locks[id] = l
	}
	l.users++
	locksMu.Unlock()
	l.Lock()
	return l
}

func (id identity) unlock(l *pipeLock) {
	l.Unlock()
	locksMu.Lock()
	defer locksMu.Unlock()
	l.users--
	if l.users == 0 {
		delete(locks, id)
	}
}
