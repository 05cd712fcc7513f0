package stdlib

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"gateway/internal/sys/wholelines"
)

const (
	// bufferSize is how much may gather before its whole lines are written.
	bufferSize = 64 << 10
	// longestLine is how much is held of a line that has not ended.
	longestLine = 1 << 20
	// holdTime is how long a line waits for the end of its handler, and an unfinished one for its next part.
	holdTime = time.Second
)

// writeBuffer gathers one worker's writes to a file that has other writers, as C's buffer
// does, so that they go out together. C would keep them until the file is closed or collected.
// Here whole lines also go when their handler ends, and everything goes after a pause.
type writeBuffer struct {
	to   wholelines.Writer
	held *heldBuffers

	mu      sync.Mutex
	data    []byte
	err     error // of a write that no script has heard of
	timer   *time.Timer
	touched bool // data has grown since the timer was set
}

func (b *writeBuffer) add(p []byte, byLine bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer == nil {
		b.timer = time.AfterFunc(holdTime, b.expire)
		b.held.set(b, true)
	} else {
		b.touched = true
	}
	b.data = append(b.data, p...)
	switch {
	case len(b.data) > longestLine:
		b.send(len(b.data))
	case (byLine || len(b.data) >= bufferSize) && bytes.IndexByte(p, '\n') >= 0:
		b.send(b.linesEnd())
	}
	return b.takeError()
}

func (b *writeBuffer) linesEnd() int { return bytes.LastIndexByte(b.data, '\n') + 1 }

// send writes the first n bytes. It needs b.mu.
func (b *writeBuffer) send(n int) {
	if n > 0 {
		_, err := b.to.Write(b.data[:n])
		b.data, b.err = slices.Delete(b.data, 0, n), cmp.Or(b.err, err)
	}
	if len(b.data) == 0 && b.timer != nil {
		b.timer.Stop()
		b.timer, b.touched = nil, false
		b.held.set(b, false)
	}
}

func (b *writeBuffer) takeError() error {
	err := b.err
	b.err = nil
	return err
}

func (b *writeBuffer) expire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.touched {
		b.send(len(b.data))
		return
	}
	b.touched = false
	b.timer.Reset(holdTime)
	b.send(b.linesEnd())
}

func (b *writeBuffer) sendLines() (empty bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.send(b.linesEnd())
	return len(b.data) == 0
}

// flush writes everything. A nil buffer holds nothing.
func (b *writeBuffer) flush() error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.send(len(b.data))
	return b.takeError()
}

// heldBuffers are the buffers of a VM that are not empty.
type heldBuffers struct {
	mu      sync.Mutex
	buffers map[*writeBuffer]struct{}
}

func (h *heldBuffers) set(b *writeBuffer, held bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.buffers == nil {
		h.buffers = map[*writeBuffer]struct{}{}
	}
	if held {
		h.buffers[b] = struct{}{}
	} else {
		delete(h.buffers, b)
	}
}

// Flush writes what the VM's files still hold. Call it when the VM or the process ends.
func (s *State) Flush() {
	s.held.mu.Lock()
	buffers := slices.Collect(maps.Keys(s.held.buffers))
	s.held.mu.Unlock()
	for _, b := range buffers {
		_ = b.flush() // as in C's exit, there is nobody to tell
	}
}

// Writes are the buffers that one handler has written to. The zero value is ready.
type Writes struct{ buffers []*writeBuffer }

func (w *Writes) note(b *writeBuffer) {
	if !slices.Contains(w.buffers, b) {
		w.buffers = append(w.buffers, b)
	}
}

// TaskEnded implements luart.Cleanup.
func (w *Writes) TaskEnded() { w.sendLines() }

func (w *Writes) sendLines() { w.buffers = slices.DeleteFunc(w.buffers, (*writeBuffer).sendLines) }

// beforeOpening lets a handler read back what it wrote, unfinished line and all.
func (w *Writes) beforeOpening(path string) {
	w.sendLines()
	if len(w.buffers) == 0 {
		return
	}
	info, err := os.Stat(path)
	for _, b := range w.buffers {
		if err == nil && b.to.WritesTo(info) {
			b.mu.Lock()
			b.send(len(b.data))
			b.mu.Unlock()
		}
	}
}
