// Package splice lets a body filter put the bodies of subrequests into its
// output. Subrequests run side by side on their own goroutines and only fill
// their parts; the request alone writes, in order. It knows no directive.
package splice

import (
	"sync"

	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

// backlog is how much a subrequest may produce ahead of its turn before it waits.
const backlog = 256 << 10

// Queue is the output of one filter that has yet to be passed on.
type Queue struct {
	r     *httpcore.Request
	parts []*Part
	// paused is that of the last subrequest to be started.
	paused <-chan struct{}
	// progress is signalled whenever a part changes.
	progress httpcore.Signal
	running  sync.WaitGroup
}

// New returns a queue whose subrequests end with r.
func New(r *httpcore.Request) *Queue {
	q := &Queue{r: r, progress: httpcore.NewSignal()}
	r.OnEnd(q)
	return q
}

// Part is text, or the body of a subrequest, that awaits its turn. Its fields may be set until the next Send.
type Part struct {
	Sub *httpcore.Request
	// IfEmpty takes the place of an empty body.
	IfEmpty []byte
	// Capture, if set, gets the whole body in its turn, and none of it is sent.
	// A body over subrequest_output_buffer_size is a failure.
	Capture func(body []byte)

	started  bool
	progress httpcore.Signal
	pause    *pause

	mu                      sync.Mutex
	taken                   sync.Cond
	data                    []byte
	flush                   httpcore.WriteFlags
	done, failed, abandoned bool
}

// pause is closed when a subrequest first waits, or ends.
type pause struct {
	once   sync.Once
	closed chan struct{}
}

// Interrupt implements httpcore.Interrupter.
func (p *pause) Interrupt() { p.once.Do(func() { close(p.closed) }) }

// Text adds a copy of text.
func (q *Queue) Text(text []byte) {
	if len(text) == 0 {
		return
	}
	if len(q.parts) == 0 || q.parts[len(q.parts)-1].Sub != nil {
		q.parts = append(q.parts, &Part{started: true, done: true})
	}
	last := q.parts[len(q.parts)-1]
	last.data = append(last.data, text...)
}

// Include adds a subrequest for a decoded URI, which the next Send starts. Its error has been logged.
func (q *Queue) Include(path, args string) (*Part, error) {
	p := &Part{progress: q.progress, pause: &pause{closed: make(chan struct{})}}
	p.taken.L = &p.mu
	sub, err := q.r.Subrequest(path, args, httpcore.ShareVariables, p.receive)
	if err != nil {
		return nil, err
	}
	p.Sub, sub.FirstWait = sub, p.pause
	q.parts = append(q.parts, p)
	return p, nil
}

// Empty reports whether everything has been passed on.
func (q *Queue) Empty() bool { return len(q.parts) == 0 }

func (p *Part) receive(data []byte, flags httpcore.WriteFlags) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.Capture == nil && len(p.data) > backlog && flags&httpcore.Hold == 0 && !p.abandoned {
		p.pause.Interrupt()
		p.taken.Wait()
	}
	if p.abandoned || p.failed {
		return httpcore.ErrInterrupted
	}
	if p.Capture != nil && int64(len(p.data)+len(data)) > p.Sub.Scope.Core.SubrequestBufferSize {
		p.Sub.Logf(errlog.Error, "too big subrequest response")
		p.failed = true
		return httpcore.ErrAborted
	}
	if len(data) > 0 {
		p.data, p.IfEmpty = append(p.data, data...), nil
	}
	p.flush |= flags & httpcore.Flush
	p.progress.Interrupt()
	return nil
}

func (p *Part) serve() {
	whole := p.Sub.Serve()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.failed = true, p.failed || !whole
	if !p.failed {
		p.data = append(p.data, p.IfEmpty...)
	}
	p.pause.Interrupt()
	p.progress.Interrupt()
}

// start runs each new subrequest until it first waits, and then the next, as nginx's event loop does.
func (q *Queue) start() {
	for _, p := range q.parts {
		if p.started {
			continue
		}
		before := q.paused
		p.started, q.paused = true, p.pause.closed
		q.running.Go(func() {
			if before != nil {
				<-before
			}
			p.serve()
		})
	}
}

// Send passes on everything that is queued. With Hold it waits for nothing, and may leave parts behind.
func (q *Queue) Send(next httpcore.Writer, hold httpcore.WriteFlags) error {
	q.start()
	if hold == 0 && q.paused != nil {
		<-q.paused
	}
	if err := q.pass(next, hold); err != nil || q.Empty() || hold != 0 {
		return err
	}
	q.r.Watch(q.progress, false)
	defer q.r.Unwatch(q.progress)
	for !q.Empty() {
		<-q.progress
		if q.r.Interrupted() {
			return httpcore.ErrInterrupted
		}
		if err := q.pass(next, 0); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) pass(next httpcore.Writer, hold httpcore.WriteFlags) error {
	for len(q.parts) > 0 {
		p := q.parts[0]
		p.mu.Lock()
		data, flush, done, failed := p.data, p.flush, p.done, p.failed
		if p.Capture == nil {
			p.data, p.flush = nil, 0
			p.taken.Broadcast()
		}
		p.mu.Unlock()
		if p.Capture == nil && (len(data) > 0 || flush != 0) {
			if err := next.Write(data, flush|hold); err != nil {
				return err
			}
		}
		switch {
		case failed && p.Capture != nil:
			return next.Abandon()
		case failed:
			return httpcore.ErrAborted
		case !done:
			return nil
		case p.Capture != nil:
			p.Capture(data)
		}
		q.parts[0], q.parts = nil, q.parts[1:]
	}
	return nil
}

// Clean ends the subrequests that are still running, and waits for them.
func (q *Queue) Clean(*httpcore.Request) {
	for _, p := range q.parts {
		if p.Sub == nil {
			continue
		}
		p.mu.Lock()
		p.abandoned = true
		p.taken.Broadcast()
		p.mu.Unlock()
		p.Sub.Interrupt()
	}
	q.running.Wait()
}
