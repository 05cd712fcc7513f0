package ngxstream

import (
	"sync"
	"time"

	"gateway/internal/net/netio"
	"gateway/internal/stream/streamcore"
)

// output sends a script's bytes in order. What the socket cannot take at once is queued, and
// sent in the background, as nginx's event loop does while the script goes on.
type output struct {
	session *streamcore.Session

	mu     sync.Mutex
	queued []byte
	// idle is closed when the sending goroutine ends, and nil if there is none.
	idle chan struct{}
	err  error
}

// write does not wait, and does not keep p. timeout limits each wait for the client to read.
func (o *output) write(p []byte, timeout time.Duration) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil && o.idle == nil && len(p) > 0 {
		var n int
		n, o.err = o.session.TryWrite(p)
		p = p[n:]
	}
	if o.err != nil || len(p) == 0 {
		return o.err
	}
	o.queued = append(o.queued, p...)
	if o.idle == nil {
		o.idle = make(chan struct{})
		o.session.Socket.SetWriteTimeout(timeout)
		go o.send()
	}
	return nil
}

func (o *output) send() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queued) > 0 && o.err == nil {
		data := o.queued
		o.queued = nil
		o.mu.Unlock()
		_, err := o.session.Write(data)
		o.mu.Lock()
		o.err = err
	}
	close(o.idle)
	o.idle, o.queued = nil, nil
}

// state returns the channel to wait on, or nil, and the failure so far.
func (o *output) state() (idle <-chan struct{}, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.idle, o.err
}

// wait returns when all that is queued has gone or failed to, or stop is raised.
func (o *output) wait(stop signal) error {
	if idle, _ := o.state(); idle != nil {
		select {
		case <-idle:
		case <-stop:
			return netio.ErrInterrupted
		}
	}
	_, err := o.state()
	return err
}

// signal ends a wait, now or when it begins.
type signal chan struct{}

// Interrupt implements luart.Interrupter.
func (s signal) Interrupt() {
	select {
	case s <- struct{}{}:
	default:
	}
}
