package errlog

import (
	"os"
	"sync"
	"sync/atomic"

	"gateway/internal/sys/wholelines"
)

// File is an open error or access log that can be reopened while in use.
type File struct {
	// Path is empty for a stream that is never reopened or closed.
	Path string

	mu      sync.RWMutex // never held through a write, which may wait for ever
	out     *output
	lost    atomic.Pointer[loss]
	backlog backlog
}

// output is one opening of a log.
type output struct {
	wholelines.Writer
	file  *os.File
	users sync.WaitGroup
}

func newOutput(file *os.File) *output { return &output{Writer: wholelines.New(file), file: file} }

// close lets the writes in progress end first, in the background if they are stuck.
func (o *output) close() {
	Patiently(func() {
		o.users.Wait()
		_ = o.file.Close() // each write has been checked
	})
}

// loss is the lines that an error log could not take, and the last reason.
type loss struct {
	lines int
	err   error
}

// NewFile takes over file, which was opened for appending at path.
func NewFile(path string, file *os.File) *File { return &File{Path: path, out: newOutput(file)} }

// StandardError is the sink for `error_log stderr`.
func StandardError() *File { return NewFile("", os.Stderr) }

// use returns the current output, which stays open until users.Done.
func (f *File) use() *output {
	f.mu.RLock()
	defer f.mu.RUnlock()
	f.out.users.Add(1)
	return f.out
}

// Write appends whole lines. As in nginx, it waits for a reader that is behind.
func (f *File) Write(p []byte) (int, error) {
	out := f.use()
	defer out.users.Done()
	return out.Write(p)
}

// WriteLog implements Sink. A failure, as on a full disk, has nowhere to be
// reported until a later line gets through.
func (f *File) WriteLog(_ Level, line []byte) {
	if _, err := f.Write(line); err != nil {
		f.lose(&loss{1, err})
	} else if f.lost.Load() != nil {
		if lost := f.lost.Swap(nil); lost != nil {
			like := Target{Sink: f, Level: Alert, JSON: line[0] == '{'}
			New(like).Logf(Alert, `%d lines were lost: write() to "%s" failed %s`, lost.lines, f.Path, Errno(lost.err))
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

// Replace switches to a newly opened file and closes the old one. After nil, writes fail.
func (f *File) Replace(file *os.File) {
	next := newOutput(file)
	f.mu.Lock()
	old := f.out
	f.out = next
	f.mu.Unlock()
	old.close()
}

// Close closes the file. Later writes fail.
func (f *File) Close() {
	if f.Path != "" {
		f.Replace(nil)
	}
}
