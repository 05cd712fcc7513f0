package httpcore

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Interrupter is a wait that another goroutine can end, such as a *netio.Conn.
// Interrupt must not block, nor call back into the request.
type Interrupter interface{ Interrupt() }

// interruption is who is waiting on behalf of a request. The main request holds
// the watchers of its subrequests too.
type interruption struct {
	watchMu                 sync.Mutex
	watchers                []watcher
	interrupted, clientLeft atomic.Bool
	watchingClient          bool
	// over is set when the request has ended, which interrupts only its subrequests.
	over atomic.Bool
	// FirstWait, if set on a subrequest, is interrupted when that first watches a wait.
	FirstWait Interrupter
}

type watcher struct {
	wait        Interrupter
	owner       *Request
	clientAbort bool
}

// Watch has wait interrupted if the request is, or with clientAbort if the
// client leaves; at once if that has happened. Unwatch must follow before the
// request ends. Any goroutine may call either.
func (r *Request) Watch(wait Interrupter, clientAbort bool) {
	main := r.Main
	clientAbort = clientAbort && !r.ignoresClient()
	main.watchMu.Lock()
	main.watchers = append(main.watchers, watcher{wait, r, clientAbort})
	if r.FirstWait != nil {
		r.FirstWait.Interrupt()
		r.FirstWait = nil
	}
	if r.Interrupted() || clientAbort && main.clientLeft.Load() {
		wait.Interrupt()
	}
	first := clientAbort && !main.watchingClient
	main.watchingClient = main.watchingClient || first
	main.watchMu.Unlock()
	if first {
		main.stream.WatchClient()
	}
}

// Unwatch undoes Watch. Once it returns, wait will not be interrupted.
func (r *Request) Unwatch(wait Interrupter) {
	main := r.Main
	main.watchMu.Lock()
	defer main.watchMu.Unlock()
	main.watchers = slices.DeleteFunc(main.watchers, func(w watcher) bool { return w.wait == wait })
}

func (r *Request) interruptWatchers(chosen func(watcher) bool) {
	main := r.Main
	main.watchMu.Lock()
	defer main.watchMu.Unlock()
	for _, w := range main.watchers {
		if chosen(w) {
			w.wait.Interrupt()
		}
	}
}

// Interrupt gives the request up, with its subrequests: whatever it waits for
// fails. Any goroutine may call it, while the request has not ended.
func (r *Request) Interrupt() {
	r.interrupted.Store(true)
	r.interruptOrphans()
	r.stream.Interrupt()
}

func (r *Request) interruptOrphans() {
	r.interruptWatchers(func(w watcher) bool { return w.owner.Interrupted() })
}

// Interrupted reports whether the request, or one above it, has been given up.
func (r *Request) Interrupted() bool {
	for ; r != nil; r = r.Parent {
		if r.interrupted.Load() || r.Parent != nil && r.Parent.over.Load() {
			return true
		}
	}
	return false
}

// ClientLeft is how the transport says that the client has closed its side.
func (r *Request) ClientLeft() {
	r.clientLeft.Store(true)
	r.interruptWatchers(func(w watcher) bool { return w.clientAbort })
}

// Err tells why a watched wait was interrupted: ErrInterrupted, ErrClientGone, or nil if it was not.
func (r *Request) Err() error {
	switch {
	case r.Interrupted():
		return ErrInterrupted
	case r.Main.clientLeft.Load() && !r.ignoresClient():
		return ErrClientGone
	}
	return nil
}

// Signal is an Interrupter for a wait in a select.
type Signal chan struct{}

// NewSignal returns a Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Interrupt makes the channel readable.
func (s Signal) Interrupt() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits, unless the request is interrupted or, with clientAbort, the client leaves.
func (r *Request) Sleep(d time.Duration, clientAbort bool) error {
	signal, timer := NewSignal(), time.NewTimer(d)
	defer timer.Stop()
	r.Watch(signal, clientAbort)
	defer r.Unwatch(signal)
	select {
	case <-timer.C:
		return nil
	case <-signal:
		return r.Err()
	}
}
