package luart

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/sys/errlog"
)

// Limits are the watchdog's thresholds. 0 switches one off.
type Limits struct {
	// StallWarn is lua_stall_warn: how long Lua may hold its worker unreported.
	StallWarn time.Duration
	// WaitWarn is lua_wait_warn: the same for one wait, or one run of ngx.timer.every.
	WaitWarn time.Duration
	// BusyLimit is lua_busy_limit: how long Lua may hold its worker at all.
	BusyLimit time.Duration
}

// health is the watchdog's counters.
type health struct {
	stalls, longWaits, aborts atomic.Uint64
}

// watchdog looks at every worker a few times per threshold. Tasks do nothing for
// it but note the time when they take the lock or begin a wait.
type watchdog struct {
	rt   *Runtime
	tick time.Duration
	// holds is when each stalled worker was taken, so that a stall counts once.
	holds map[*Worker]time.Duration
	// lines is when each place that has been reported may be reported again.
	lines map[stuckKey]time.Duration
}

type stuckKey struct {
	phase       *Phase
	handler, at string
}

// Watch starts the watchdog, on one goroutine, and returns what stops it.
func (rt *Runtime) Watch() (stop func()) {
	const shortest, longest, perThreshold = 5 * time.Millisecond, 250 * time.Millisecond, 8
	limits := rt.opts.Limits
	if limits == (Limits{}) {
		return func() {}
	}
	interval := longest
	for _, limit := range []time.Duration{limits.StallWarn, limits.WaitWarn, limits.BusyLimit} {
		if limit > 0 {
			interval = max(min(interval, limit/perThreshold), shortest)
		}
	}
	quit, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		dog := watchdog{rt: rt, tick: interval, lines: map[stuckKey]time.Duration{}}
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				workers := rt.workerList()
				dog.checkHolds(workers)
				dog.checkWaits(workers)
			case <-quit:
				return
			}
		}
	}()
	return func() {
		close(quit)
		<-ended
	}
}

func (rt *Runtime) workerList() []*Worker {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	return slices.SortedFunc(maps.Keys(rt.workers), func(a, b *Worker) int { return cmp.Compare(a.ID, b.ID) })
}

func (d *watchdog) checkHolds(workers []*Worker) {
	limits := d.rt.opts.Limits
	var stalled []Stuck
	holds := map[*Worker]time.Duration{}
	for _, w := range workers {
		stuck, since, ok := w.holder(cmp.Or(min(limits.StallWarn, limits.BusyLimit), limits.StallWarn, limits.BusyLimit))
		if w.overdue.Load() != int64(since) {
			w.interrupt.Cancel()
		}
		if !ok {
			continue
		}
		held := d.rt.now() - since
		if limits.BusyLimit > 0 && held >= limits.BusyLimit && !stuck.Phase.In(Init.Bit|Thread.Bit) {
			w.overdue.Store(int64(since))
			w.interrupt.Request()
		}
		if limits.StallWarn == 0 || held < limits.StallWarn || stuck.Phase == Thread {
			continue
		}
		holds[w] = since
		if d.holds[w] != since {
			d.rt.health.stalls.Add(1)
		}
		stalled = append(stalled, stuck)
	}
	d.holds = holds
	d.report(stalled, limits.StallWarn)
}

func (d *watchdog) checkWaits(workers []*Worker) {
	limit := d.rt.opts.Limits.WaitWarn
	if limit == 0 {
		return
	}
	var waiting []Stuck
	for _, w := range workers {
		w.overdueWaits(limit, func(f *fiber, stuck Stuck) {
			if !f.reported {
				f.reported = true
				d.rt.health.longWaits.Add(1)
			}
			waiting = append(waiting, stuck)
		})
	}
	d.report(waiting, limit)
}

// report writes one line for each place, at most once in an interval.
func (d *watchdog) report(calls []Stuck, interval time.Duration) {
	now := d.rt.now()
	maps.DeleteFunc(d.lines, func(_ stuckKey, quietUntil time.Duration) bool { return now >= quietUntil })
	for _, stuck := range groupStuck(calls) {
		key := stuck.key()
		if _, quiet := d.lines[key]; quiet {
			continue
		}
		// Half a tick early, or a tick that is a little early would skip its turn.
		d.lines[key] = now + interval - d.tick/2
		d.rt.opts.Log.LogAs(errlog.Warn, errlog.Error, nil, "lua handler has not returned: "+stuck.String())
	}
}

func (s Stuck) key() stuckKey { return stuckKey{s.Phase, s.Handler, s.At} }

// groupStuck merges the calls that are stuck on one line into the oldest of them.
func groupStuck(calls []Stuck) []Stuck {
	slices.SortStableFunc(calls, func(a, b Stuck) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	var groups []Stuck
	index := map[stuckKey]int{}
	for _, call := range calls {
		if i, ok := index[call.key()]; ok {
			groups[i].Count++
			continue
		}
		index[call.key()] = len(groups)
		groups = append(groups, call)
	}
	return groups
}

func (s Stuck) String() string {
	text := "phase: " + s.Phase.Name + ", handler: " + s.Handler + ", at: " + s.At
	if s.WaitingOn != "" {
		text += ", waiting on: " + s.WaitingOn
	}
	text += ", elapsed: " + strconv.FormatFloat(s.Elapsed.Seconds(), 'f', 1, 64) + "s"
	if s.Count > 1 {
		text += ", count: " + strconv.Itoa(s.Count)
	}
	return text
}

// abortBusy ends the task that has held its worker past lua_busy_limit.
func (f *fiber) abortBusy() {
	t, w := f.task, f.task.worker
	w.overdue.Store(0)
	w.heldSince.Store(int64(w.rt.now()))
	w.rt.health.aborts.Add(1)
	t.abort(f.stack(), fmt.Sprintf("held its worker for longer than lua_busy_limit (%v): phase: %v, handler: %s",
		w.rt.opts.Limits.BusyLimit, t.Phase.Name, f.sample().handler), "")
}

// stack returns the Lua stack that f runs on, or an empty one.
func (f *fiber) stack() *lua.LState {
	if th := f.current.thread; th != nil {
		return th.L
	}
	return f.task.worker.main
}

// excuse keeps a wait that was meant to be long, and was, out of the length of
// an ngx.timer.every run. Short sleeps stay in, or a retry loop would hide.
func (t *Task) excuse(waited time.Duration) {
	if waited >= t.worker.rt.opts.Limits.WaitWarn {
		t.excused += waited
	}
}
