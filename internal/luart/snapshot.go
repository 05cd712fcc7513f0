package luart

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/timer"
)

// Snapshot is the state of a runtime at one moment, for metrics and the status
// page. Taking it needs no worker's lock, so it works while all are stuck.
type Snapshot struct {
	Workers []WorkerState
	// Stuck lists the calls that are past a threshold now, oldest first.
	Stuck  []Stuck
	Timers []timer.Record
	// Stalls, LongWaits and Aborts count the calls that have passed lua_stall_warn,
	// lua_wait_warn and lua_busy_limit.
	Stalls, LongWaits, Aborts uint64
}

// WorkerState describes one worker.
type WorkerState struct {
	ID, Pid int
	// Held is how long the present holder has had the worker, or 0.
	Held time.Duration
	// Stalled is set when Held is past lua_stall_warn, or its default if that is off.
	Stalled                      bool
	Waiting                      int
	PendingTimers, RunningTimers int
}

// Stuck describes the calls that have not returned from one line.
type Stuck struct {
	Phase *Phase
	// Handler and At are "file:line": where the handler is defined, and where it is now.
	Handler, At string
	// WaitingOn is empty for a call that holds its worker.
	WaitingOn string
	// Elapsed counts from the start of the oldest call.
	Elapsed time.Duration
	Count   int
}

// DefaultLimits are the watchdog's thresholds for a configuration that sets none.
var DefaultLimits = Limits{StallWarn: time.Second, WaitWarn: time.Minute, BusyLimit: 30 * time.Second}

// Snapshot describes the runtime. VMs that are no numbered worker add only to Stuck.
func (rt *Runtime) Snapshot() Snapshot {
	s := Snapshot{
		Timers: rt.timers.Records(),
		Stalls: rt.health.stalls.Load(), LongWaits: rt.health.longWaits.Load(), Aborts: rt.health.aborts.Load(),
	}
	stallAfter := cmp.Or(rt.opts.Limits.StallWarn, DefaultLimits.StallWarn)
	for _, w := range rt.workerList() {
		state := WorkerState{ID: w.ID, Pid: w.Pid}
		stuck, since, stalled := w.holder(stallAfter)
		if since != 0 {
			state.Held = rt.now() - since
		}
		state.Stalled = stalled && stuck.Phase != Thread
		if state.Stalled {
			s.Stuck = append(s.Stuck, stuck)
		}
		state.Waiting = w.overdueWaits(cmp.Or(rt.opts.Limits.WaitWarn, forever), func(_ *fiber, stuck Stuck) {
			s.Stuck = append(s.Stuck, stuck)
		})
		state.PendingTimers, state.RunningTimers = w.timers.Counts()
		if w.ID >= 0 && w.actsAs == nil && !w.replaced.Load() {
			s.Workers = append(s.Workers, state)
		}
	}
	s.Stuck = groupStuck(s.Stuck)
	return s
}

// holder describes the call that has held w for at least limit. since is when
// the lock was taken, or 0.
func (w *Worker) holder(limit time.Duration) (stuck Stuck, since time.Duration, ok bool) {
	since = time.Duration(w.heldSince.Load())
	now := w.rt.now()
	if since == 0 || limit == 0 || now-since < limit || w.paused.Load() {
		return Stuck{}, since, false
	}
	s := w.sampleHolder()
	// If the lock has changed hands, the sample may be of two calls.
	if s.phase == nil || w.heldSince.Load() != int64(since) {
		return Stuck{}, since, false
	}
	return s.stuck(now), since, true
}

// overdueWaits visits the waits that have lasted limit, and counts all waits.
func (w *Worker) overdueWaits(limit time.Duration, visit func(*fiber, Stuck)) (waiting int) {
	w.waitMu.Lock()
	defer w.waitMu.Unlock()
	now := w.rt.now()
	for f := w.waiting; f != nil; f = f.next {
		waiting++
		t := f.task
		var lasted time.Duration
		switch wholeRun := t.repeats && f == &t.entry; {
		case wholeRun && f.wait.Long:
			lasted = f.waitSince - t.started - t.excused
		case wholeRun:
			lasted = now - t.started - t.excused
		case !f.wait.Long:
			lasted = now - f.waitSince
		}
		if lasted < limit || w.paused.Load() {
			continue
		}
		stuck := f.sample().stuck(now)
		stuck.WaitingOn = f.wait.Op
		if f.wait.Peer != nil {
			stuck.WaitingOn += " " + f.wait.Peer.String()
		}
		visit(f, stuck)
	}
	return waiting
}

// sample is a copy of what a report needs from a call that may be running.
type sample struct {
	phase       *Phase
	started     time.Duration
	handler, at place
}

// place is a line of a chunk. The zero value is Go code.
type place struct {
	chunk string
	line  int
}

func (p place) String() string {
	if p.line == 0 {
		return "[C]"
	}
	return siteOf(p.chunk, p.line).File + ":" + strconv.Itoa(p.line)
}

func (s sample) stuck(now time.Duration) Stuck {
	return Stuck{
		Phase: s.phase, Handler: s.handler.String(), At: cmp.Or(s.at, s.handler).String(), Elapsed: now - s.started, Count: 1,
	}
}

// sampleHolder reads a running task without its lock, as a sampling profiler
// does: code that blocks in a system call cannot be asked where it is. Frames are
// read a word at a time and prototypes never change, so the worst is a wrong line.
//
//go:norace
func (w *Worker) sampleHolder() sample {
	if f := w.current; f != nil {
		return f.sample()
	}
	return sample{}
}

// sample prefers the user's own line to one in a bundled library.
//
//go:norace
func (f *fiber) sample() sample {
	const maxFrames = 64
	t := f.task
	s := sample{phase: t.Phase, started: t.started}
	if handler := t.handler; handler != nil {
		s.handler = samplePlace(handler, max(handler.LineDefined, 1))
	}
	th := f.current.thread
	if th == nil {
		return s
	}
	frame := vmview.OfState(th.L).CurrentFrame
	for n := 0; frame != nil && n < maxFrames; frame, n = frame.Parent, n+1 {
		fn, pc := frame.Fn, max(frame.Pc, 1)
		if fn == nil || fn.Proto == nil || pc > len(fn.Proto.DbgSourcePositions) {
			continue
		}
		at := samplePlace(fn.Proto, fn.Proto.DbgSourcePositions[pc-1])
		if !strings.HasPrefix(at.chunk, bundledPrefix) {
			s.at = at
			break
		}
		s.at = cmp.Or(s.at, at)
	}
	return s
}

// samplePlace copies the name by hand, so that the race detector, which knows
// nothing of the sampling, sees no read of it.
//
//go:norace
func samplePlace(proto *lua.FunctionProto, line int) place {
	const longest = 4096
	name := make([]byte, min(len(proto.SourceName), longest))
	for i := range name {
		name[i] = proto.SourceName[i]
	}
	return place{string(name), line}
}

// Add joins the snapshot of another runtime to s. Its workers are numbered after those of s.
// A timer that both run has one record, which is as clean as the worse of the two.
func (s *Snapshot) Add(other Snapshot) {
	first := len(s.Workers)
	for _, w := range other.Workers {
		w.ID += first
		s.Workers = append(s.Workers, w)
	}
	s.Stuck = append(s.Stuck, other.Stuck...)
	s.Stalls, s.LongWaits, s.Aborts = s.Stalls+other.Stalls, s.LongWaits+other.LongWaits, s.Aborts+other.Aborts
	for _, r := range other.Timers {
		i := slices.IndexFunc(s.Timers, func(have timer.Record) bool { return have.Site == r.Site })
		if i < 0 {
			s.Timers = append(s.Timers, r)
			continue
		}
		t := &s.Timers[i]
		t.Runs, t.Errors, t.SocketFailures = t.Runs+r.Runs, t.Errors+r.Errors, t.SocketFailures+r.SocketFailures
		t.RedisRefusals, t.LoggedErrors = t.RedisRefusals+r.RedisRefusals, t.LoggedErrors+r.LoggedErrors
		if r.LastClean.Before(t.LastClean) {
			t.LastClean, t.Recent = r.LastClean, r.Recent
		}
	}
}
