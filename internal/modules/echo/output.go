package echo

import (
	"sync"
	"time"

	"gateway/internal/http/httpcore"
)

// backlog is how much a subrequest may produce ahead of its turn before it waits.
const backlog = 256 << 10

// output sends text and the bodies of subrequests in the order of their
// commands. Subrequests run on their own goroutines and only fill their parts;
// the request's goroutine alone writes, since its filters may run Lua.
type output struct {
	r      *httpcore.Request
	status int
	queue  []*part
	// progress is signalled whenever a part changes.
	progress httpcore.Signal
	active   sync.WaitGroup
}

// part is text, or the body of a subrequest, that awaits its turn.
type part struct {
	sub      *httpcore.Request
	started  bool
	progress httpcore.Signal

	mu                      sync.Mutex
	taken                   sync.Cond
	data                    []byte
	flush                   httpcore.WriteFlags
	done, failed, abandoned bool
}

func (o *output) newPart() *part {
	if o.progress == nil {
		o.progress = httpcore.NewSignal()
	}
	p := &part{progress: o.progress}
	p.taken.L = &p.mu
	return p
}

func (o *output) sendHeader() error {
	r := o.r
	if r.HeaderSent() {
		return nil
	}
	r.Out.Status = o.status
	r.SetDefaultType()
	r.Out.ClearLength()
	r.Out.ClearRanges()
	return r.SendHeader()
}

func (o *output) write(data []byte, flags httpcore.WriteFlags) error {
	if err := o.sendHeader(); err != nil {
		return err
	}
	if len(o.queue) == 0 {
		return o.r.Write(data, flags)
	}
	p := o.newPart()
	p.data, p.flush, p.started, p.done = append(p.data, data...), flags, true, true
	o.queue = append(o.queue, p)
	return nil
}

// receive is a subrequest's httpcore.Output.
func (p *part) receive(data []byte, flags httpcore.WriteFlags) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.data) > backlog && flags&httpcore.Hold == 0 && !p.abandoned {
		p.taken.Wait()
	}
	if p.abandoned {
		return httpcore.ErrInterrupted
	}
	p.data, p.flush = append(p.data, data...), p.flush|flags&httpcore.Flush
	p.progress.Interrupt()
	return nil
}

func (p *part) serve() {
	whole := p.sub.Serve()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.failed = true, !whole
	p.progress.Interrupt()
}

// pump starts the subrequests, which as in nginx wait for their parent to
// pause, and sends whatever has its turn.
func (o *output) pump() error {
	for _, p := range o.queue {
		if !p.started {
			p.started = true
			o.active.Go(p.serve)
		}
	}
	for len(o.queue) > 0 {
		p := o.queue[0]
		p.mu.Lock()
		data, flush, done, failed := p.data, p.flush, p.done, p.failed
		p.data, p.flush = nil, 0
		p.taken.Broadcast()
		p.mu.Unlock()
		if len(data) > 0 || flush != 0 {
			if err := o.r.Write(data, flush); err != nil {
				return err
			}
		}
		switch {
		case failed:
			return httpcore.ErrAborted
		case !done:
			return nil
		}
		o.queue = o.queue[1:]
	}
	return nil
}

// await returns when everything queued has been sent.
func (o *output) await() error {
	for {
		if err := o.pump(); err != nil || len(o.queue) == 0 {
			return err
		}
		<-o.progress
	}
}

// pause sleeps, and meanwhile sends what subrequests produce.
func (o *output) pause(d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	for wake := time.Now().Add(d); ; {
		if err := o.pump(); err != nil {
			return err
		}
		if len(o.queue) == 0 {
			return o.r.Sleep(time.Until(wake), false)
		}
		select {
		case <-o.progress:
		case <-timer.C:
			return nil
		}
	}
}

// abandon ends the subrequests that are still running, and waits for them.
func (o *output) abandon() {
	for _, p := range o.queue {
		p.mu.Lock()
		p.abandoned = true
		p.taken.Broadcast()
		p.mu.Unlock()
		if p.sub != nil {
			p.sub.Interrupt()
		}
	}
	o.active.Wait()
}
