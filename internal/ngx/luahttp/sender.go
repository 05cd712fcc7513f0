package luahttp

import (
	"sync"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
)

const (
	// Most handlers end at once after they print, and their output goes with its
	// last chunk. So unflushed output is sent only when there is a lot
	// of it, or when it has lain for sendDelay.
	sendAtOnce = 64 << 10
	sendDelay  = time.Millisecond
	// flushGrace is how long a flush keeps its sibling threads waiting. nginx
	// switches threads in a flush only if the client's socket is full.
	flushGrace = 20 * time.Millisecond
)

// sender sends a script's queued output in the background, as nginx's event
// loop does while the script waits for something else.
type sender struct {
	// used spares most requests the lock. Only the request's own side touches it.
	used bool

	mu    sync.Mutex
	timer *time.Timer
	// idle is closed when the running goroutine ends, and nil if there is none.
	idle  chan struct{}
	again bool
	err   error
}

// consider has output sent if as much as postpone_output has gathered.
func (s *sender) consider(r *httpcore.Request) error {
	switch pending, enough := r.Pending(), r.Scope.Core.PostponeOutput; {
	case pending == 0 || int64(pending) < enough:
	case pending >= sendAtOnce || enough <= 1:
		return s.push(r)
	default:
		s.startSoon(r)
	}
	return nil
}

// push sends what the socket will take now, and leaves the rest to the background.
func (s *sender) push(r *httpcore.Request) error {
	done, err := r.TryDrain()
	if !done {
		s.start(r)
	}
	return err
}

func (s *sender) startSoon(r *httpcore.Request) {
	s.used = true
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(sendDelay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer == timer {
			s.timer = nil
			s.launch(r)
		}
	})
	s.timer = timer
}

// start has everything sent now. The channel is closed once it has gone, or failed to.
func (s *sender) start(r *httpcore.Request) <-chan struct{} {
	s.used = true
	s.mu.Lock()
	defer s.mu.Unlock()
	s.launch(r)
	return s.idle
}

func (s *sender) launch(r *httpcore.Request) {
	s.again = s.idle != nil
	if s.again {
		return
	}
	s.idle = make(chan struct{})
	go func() {
		for again := true; again; {
			err := r.Drain()
			s.mu.Lock()
			again, s.again, s.err = s.again, false, err
			if !again {
				close(s.idle)
				s.idle = nil
			}
			s.mu.Unlock()
		}
	}()
}

// wait returns once nothing is being sent or about to be.
func (s *sender) wait() {
	if !s.used {
		return
	}
	s.mu.Lock()
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	idle := s.idle
	s.mu.Unlock()
	if idle != nil {
		<-idle
	}
}

// flush waits, for a binding, until what is queued has gone.
func (s *sender) flush(t *luart.Task, r *httpcore.Request) (err error) {
	wait := luart.Wait{Op: "send to the client", Long: true}
	if !t.HasThreads() {
		t.Wait(wait, func() { err = r.Drain() })
		return err
	}
	idle, killed := s.start(r), httpcore.NewSignal()
	until := func(limit <-chan time.Time) func() {
		return func() {
			select {
			case <-idle:
				idle = nil
			case <-killed:
			case <-limit:
			}
		}
	}
	wait.On, wait.Solo = killed, true
	t.Wait(wait, until(time.After(flushGrace)))
	if idle != nil {
		wait.Solo = false
		t.Wait(wait, until(nil))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Reusable reports whether nothing can still touch x once its request has ended.
func (x *Exchange) Reusable() bool { return !x.sender.used }
