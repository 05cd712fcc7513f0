// Package moves tells a timer that its Redis has moved. Scripts take a failed
// call as the sign that the server may have lost their data, and following DNS
// removes that failure. So the run that reaches the new server is left alone,
// an extra run is given the failure, and a third writes the data again.
//
// The package owns the decision and the probe of the old address. It knows
// nothing of Lua or HTTP. Every call needs the lock of the timer's worker.
package moves

import (
	"gateway/internal/net/dial"
	"gateway/internal/timer"
)

// These bound what one timer remembers, since scripts may compute functions and names.
const maxDepth, maxChildren, maxServers = 8, 64, 64

// A Worker runs timers.
type Worker interface {
	// Locked calls fn with the worker's lock.
	Locked(fn func())
	// Hasten brings the pending run of t forward to now, and reports whether there is one.
	Hasten(t *Timer) bool
	// Exiting reports whether the worker is shutting down.
	Exiting() bool
}

// A Timer is a series of runs that a script thinks of as one: those of an
// ngx.timer.every, of a function that sets itself again, or of a function that
// another timer sets on each of its runs.
type Timer struct {
	worker  Worker
	site    timer.Site
	repeats bool
	runs    uint64
	rounds  uint64

	parent   *Timer
	depth    int
	children map[child]*Timer

	servers map[dial.Target]*server
}

// A child names a one-shot timer among those that one run sets.
type child struct {
	site timer.Site
	nth  int
}

// NewTimer returns a timer that is related to no other.
func NewTimer(worker Worker, site timer.Site, repeats bool) *Timer {
	return &Timer{worker: worker, site: site, repeats: repeats}
}

// A Run is one call of a timer's function. It is a cosocket.Observer.
type Run struct {
	timer  *Timer
	number uint64
	round  uint64 // changes with each run, and after each sleep
	caller Caller
	failed *server            // where a call of this run last failed
	set    map[timer.Site]int // how often it has set each function
	// involved is set once the caller has been asked to call End.
	involved, ended bool
}

// A Caller is the code that a Run stands for.
type Caller interface {
	// Warn writes to the error log.
	Warn(message string)
	// AwaitEnd asks for a call of Run.End when the function has returned.
	AwaitEnd()
}

// Start begins a run.
func (t *Timer) Start(caller Caller) *Run {
	t.runs++
	r := &Run{timer: t, number: t.runs, caller: caller}
	r.beginRound()
	return r
}

func (r *Run) beginRound() {
	r.timer.rounds++
	r.round = r.timer.rounds
}

// Sets returns the Timer for a function that r sets as a timer.
func (r *Run) Sets(site timer.Site, repeats bool) *Timer {
	t := r.timer
	for older := t; older != nil && !repeats; older = older.parent {
		if older.site == site && !older.repeats {
			return older
		}
	}
	key := child{site, r.set[site]}
	remember := !repeats && key.nth < maxChildren
	if remember {
		if r.set == nil {
			r.set = map[timer.Site]int{}
		}
		r.set[site]++
		if known := t.children[key]; known != nil {
			return known
		}
	}
	fresh := NewTimer(t.worker, site, repeats)
	if t.depth == maxDepth {
		return fresh
	}
	fresh.parent, fresh.depth = t, t.depth+1
	if remember && len(t.children) < maxChildren {
		if t.children == nil {
			t.children = map[child]*Timer{}
		}
		t.children[key] = fresh
	}
	return fresh
}

// forerunners returns what is known of target by the timers that may have
// started t's work: those that set it, and one-off timers that were set with it.
// A heartbeat's first run is usually an ngx.timer.at(0) of its own.
func (t *Timer) forerunners(target dial.Target) (found []*server) {
	add := func(other *Timer) {
		if s := other.servers[target]; s != nil && other != t && other.runs == 1 && !other.repeats {
			found = append(found, s)
		}
	}
	for older := t.parent; older != nil; older = older.parent {
		add(older)
		for _, sibling := range older.children {
			add(sibling)
		}
	}
	return found
}

// hasten brings on the next run of t, or of the timer that sets it.
func (t *Timer) hasten() {
	for older := t; older != nil; older = older.parent {
		if t.worker.Hasten(older) {
			return
		}
	}
}
