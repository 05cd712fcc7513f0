package timer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// nginx's defaults for lua_max_pending_timers and lua_max_running_timers.
const (
	DefaultMaxPending = 1024
	DefaultMaxRunning = 256
)

// Why a timer is refused, in the words that scripts see.
var (
	ErrExiting = errors.New("process exiting")
	ErrTooMany = errors.New("too many pending timers")
)

// Job is what a timer does.
type Job interface {
	// Start passes the worker's lock to a goroutine, which calls done at the run's end.
	// premature is set when the timer fires early, for a shutdown.
	Start(premature bool, done func())
	// Drop gives the run up. reason is nil if there is nothing to report.
	Drop(reason error)
}

// Scheduler holds the timers of one worker.
type Scheduler struct {
	// Queue is shared with the worker's sleepers, so that all wake in one order.
	Queue Queue

	maxPending, maxRunning int

	mu      sync.Mutex
	pending map[*pendingJob]struct{}
	running int
	exiting bool
	stopped bool
	idle    []chan struct{}
}

type pendingJob struct {
	Entry
	scheduler *Scheduler
	job       Job
	period    time.Duration
	premature bool
}

// NewScheduler returns a scheduler with the given limits; 0 means the default.
func NewScheduler(maxPending, maxRunning int) *Scheduler {
	return &Scheduler{
		maxPending: cmp.Or(maxPending, DefaultMaxPending),
		maxRunning: cmp.Or(maxRunning, DefaultMaxRunning),
		pending:    map[*pendingJob]struct{}{},
	}
}

// Add runs job after delay, and then at that interval if repeat is set. As in
// nginx, only a timer without delay can be added during a shutdown.
func (s *Scheduler) Add(job Job, delay time.Duration, repeat bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || s.exiting && delay > 0 {
		return ErrExiting
	}
	if len(s.pending) >= s.maxPending {
		return ErrTooMany
	}
	p := &pendingJob{scheduler: s, job: job}
	p.Firer = p
	if repeat {
		p.period = delay
	}
	s.pending[p] = struct{}{}
	s.Queue.Set(&p.Entry, time.Now().Add(delay))
	return nil
}

// Fire starts one run.
func (p *pendingJob) Fire() bool {
	premature, ok, err := p.scheduler.admit(p)
	if ok {
		p.job.Start(premature, p.scheduler.done)
	} else {
		p.job.Drop(err)
	}
	return ok
}

func (s *Scheduler) admit(p *pendingJob) (premature, ok bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.signalIdle()
	if p.period > 0 && !s.exiting {
		s.Queue.Set(&p.Entry, time.Now().Add(p.period))
	} else {
		delete(s.pending, p)
	}
	switch {
	case s.stopped:
		return false, false, nil
	case s.running >= s.maxRunning:
		return false, false, fmt.Errorf("%d lua_max_running_timers are not enough", s.maxRunning)
	}
	s.running++
	return p.premature, true, nil
}

func (s *Scheduler) done() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	s.signalIdle()
}

func (s *Scheduler) signalIdle() {
	if len(s.pending) == 0 && s.running == 0 {
		for _, ch := range s.idle {
			close(ch)
		}
		s.idle = nil
	}
}

// Idle returns a channel that is closed once no timer is pending or running.
func (s *Scheduler) Idle() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	ch := make(chan struct{})
	s.idle = append(s.idle, ch)
	s.signalIdle()
	return ch
}

// Counts returns the numbers of pending and running timers.
func (s *Scheduler) Counts() (pending, running int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pending), s.running
}

// Jobs returns the pending jobs, in no order.
func (s *Scheduler) Jobs() []Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs := make([]Job, 0, len(s.pending))
	for p := range s.pending {
		jobs = append(jobs, p.job)
	}
	return jobs
}

// Exiting reports whether Shutdown or Stop has been called.
func (s *Scheduler) Exiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.exiting
}

// Shutdown fires every pending timer now, as premature, in the order they were due.
func (s *Scheduler) Shutdown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exiting {
		return
	}
	s.exiting = true
	now := time.Now()
	for _, p := range slices.SortedFunc(maps.Keys(s.pending), func(a, b *pendingJob) int { return a.compare(&b.Entry) }) {
		// One that is firing just now gets no later run, so this is its last chance to be told.
		p.premature = true
		if s.Queue.Cancel(&p.Entry) {
			s.Queue.Set(&p.Entry, now)
		}
	}
}

// Stop drops the pending timers without running them.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exiting, s.stopped = true, true
	for p := range s.pending {
		s.Queue.Cancel(&p.Entry)
	}
	clear(s.pending)
	s.signalIdle()
}
