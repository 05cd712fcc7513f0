package errlog

import (
	"bytes"
	"sync"
	"time"
)

const (
	// patience is how long signals, reloads and stops wait for a log that nobody reads.
	patience = 500 * time.Millisecond
	// maxBacklog bounds the lines that are kept for such a log. Past it, their writers wait too.
	maxBacklog = 4 << 20
)

// Patiently runs fn, which writes to logs. If that is stuck, it is left to end in the background.
func Patiently(fn func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// backlog holds the process's own lines, in order, on their way to a pipe or terminal.
type backlog struct {
	mu      sync.Mutex
	lines   []byte
	written chan struct{} // closed when lines have been; nil if there are none
	since   time.Time     // when the write in progress began
}

// deliver passes a line on. Lines that are about no request come from the goroutines
// that must go on hearing signals, so they do not wait long for a reader.
func deliver(sink Sink, level Level, source Source, line []byte) {
	if file, ok := sink.(*File); ok && source == nil {
		file.writeOwn(level, line)
	} else {
		sink.WriteLog(level, line)
	}
}

// Waiting returns a sink in which every line waits for the reader, for a program that has no signals to hear.
func (f *File) Waiting() Sink { return struct{ Sink }{f} }

func (f *File) writeOwn(level Level, line []byte) {
	out := f.use()
	defer out.users.Done()
	if out.Regular() {
		f.WriteLog(level, line)
		return
	}
	b := &f.backlog
	b.mu.Lock()
	if b.written == nil {
		b.written, b.since = make(chan struct{}), time.Now()
		out.users.Add(1)
		go f.writeBacklog(out)
	}
	b.lines = append(b.lines, line...)
	written, expired := b.written, time.After(patience-time.Since(b.since))
	if len(b.lines) > maxBacklog {
		expired = nil
	}
	b.mu.Unlock()
	select {
	case <-written:
	case <-expired:
	}
}

func (f *File) writeBacklog(out *output) {
	defer out.users.Done()
	b := &f.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.lines) > 0 {
		lines := b.lines
		b.lines, b.since = nil, time.Now()
		b.mu.Unlock()
		if n, err := out.Write(lines); err != nil {
			f.lose(&loss{bytes.Count(lines[n:], []byte("\n")), err})
		}
		b.mu.Lock()
	}
	close(b.written)
	b.written = nil
}
