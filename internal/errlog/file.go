package errlog

import (
	"os"
	"sync"
)

// File is an open error or access log that can be reopened while in use.
type File struct {
	// Path is empty for a stream that is never reopened or closed.
	Path string

	mu   sync.RWMutex
	file *os.File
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

// WriteLog implements Sink. A failure has nowhere to be reported.
func (f *File) WriteLog(_ Level, line []byte) { _, _ = f.Write(line) }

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
