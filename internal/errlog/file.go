package errlog

import (
	"os"
	"sync"
	"sync/atomic"
)

// File is an open error or access log that can be reopened while in use.
type File struct {
	// Path is empty for a stream that is never reopened or closed.
	Path string

	mu   sync.RWMutex
	file *os.File
	lost atomic.Pointer[loss]
}

// loss is the lines that an error log could not take, and the last reason.
type loss struct {
	lines int
	err   error
}

// NewFile takes over file, which was opened for appending at path.
func NewFile(path string, file *os.File) *File { return &File{Path: path, file: file} }

// StandardError is the sink for `error_log stderr`.
func StandardError() *File { return &File{file: os.Stderr} }

// Write appends p with one system call.
func (f *File) Write(p []byte) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.file.Write(p)
}

// WriteLog implements Sink. A failure, as on a full disk, has nowhere to be
// reported until a later line gets through.
func (f *File) WriteLog(_ Level, line []byte) {
	if _, err := f.Write(line); err != nil {
		f.lose(&loss{1, err})
	} else if f.lost.Load() != nil {
		if lost := f.lost.Swap(nil); lost != nil {
			New(Target{f, Alert}).Logf(Alert, `%d lines were lost: write() to "%s" failed %s`, lost.lines, f.Path, Errno(lost.err))
		}
	}
}

func (f *File) lose(more *loss) {
	for !f.lost.CompareAndSwap(nil, more) {
		if earlier := f.lost.Swap(nil); earlier != nil {
			more.lines += earlier.lines
		}
	}
}

// Replace switches to a newly opened file and closes the old one.
func (f *File) Replace(file *os.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	old := f.file
	f.file = file
	return old.Close()
}

// Close closes the file. Later writes fail.
func (f *File) Close() error {
	if f.Path == "" {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.file.Close()
}
