package luart

import (
	"fmt"
	"slices"
	"time"

	"gateway/internal/timer"
)

// Interrupter can make a blocking call return early.
type Interrupter interface {
	// Interrupt is called from another goroutine and must not block. It may come
	// just before the call begins or just after it has returned.
	Interrupt()
}

// Wait describes a blocking call.
type Wait struct {
	// On is interrupted if the task or its light thread is stopped meanwhile.
	// If it is nil, the call is left to finish.
	On Interrupter
	// Op and Peer make the watchdog's "waiting on: receive from 127.0.0.1:6379".
	// Peer may be nil. It is asked only for a report, from another goroutine.
	Op   string
	Peer fmt.Stringer
	// Long marks a wait that is meant to be long, which is never reported.
	Long bool
	// Solo keeps the task's other light threads from running meanwhile. It is for
	// calls that nginx makes without yielding, such as ngx.print.
	Solo bool
	// Subrequest marks a wait that ngx.thread.kill refuses to end.
	Subrequest bool
}

// fiber is a line of execution: a task's entry thread or one of its light
// threads, together with the coroutines that it has resumed.
type fiber struct {
	task    *Task
	root    coroutine
	current *coroutine
	// baton hands over the worker's lock.
	baton   chan struct{}
	alarm   timer.Entry
	killed  bool
	wrapped *wrapTrace
	raised  raisedError

	// For light threads.
	awaited bool
	joining bool
	killer  *fiber
	// For require.
	needs *moduleLoad

	// Written under both the worker's locks.
	inWait     bool
	wait       Wait
	waitSince  time.Duration
	prev, next *fiber
	// reported is set once the watchdog has counted this wait.
	reported bool
}

// forever is the timeout of a wait that has none.
const forever = 100 * 365 * 24 * time.Hour

func (f *fiber) init(t *Task) {
	f.task, f.current, f.baton = t, &f.root, make(chan struct{}, 1)
	f.root.init(t.worker)
	f.root.fiber = f
	f.alarm.Firer = f
}

// Wait drops the worker's lock, calls block, and takes the lock again. block must
// not touch Lua values. If the task or light thread was stopped meanwhile, Wait
// does not return but unwinds. Neither argument allocates.
func (t *Task) Wait(wait Wait, block func()) {
	f := t.worker.current
	f.checkpoint()
	f.await(wait, block)
	t.heed()
	f.checkKilled()
}

func (f *fiber) await(wait Wait, block func()) {
	t := f.task
	f.beginWait(wait)
	if wait.Solo {
		t.solo = f
	}
	t.release()
	defer func() {
		t.worker.lock()
		f.resume()
	}()
	block()
}

// Sleep waits for d. Sleepers and timers of a worker wake in the order they are due.
func (t *Task) Sleep(d time.Duration) { t.Park(Wait{Op: "sleep", Long: true}, d) }

// Parked is a light thread or entry thread that is in Task.Park.
type Parked struct{ fiber *fiber }

// Self returns what another task needs to wake the caller from its next Park.
func (t *Task) Self() Parked { return Parked{t.worker.current} }

// Park waits until timeout has passed or Parked.Wake is called, and unwinds as
// Wait does. wait.On is not used.
func (t *Task) Park(wait Wait, timeout time.Duration) {
	f := t.worker.current
	f.checkpoint()
	f.park(wait, timeout)
	f.checkKilled()
}

// Wake ends the Park once the caller, which holds the worker's lock, has let go.
func (p Parked) Wake() { p.fiber.Interrupt() }

func (f *fiber) park(wait Wait, timeout time.Duration) {
	wait.On = f
	f.beginWait(wait)
	f.task.worker.timers.Queue.Set(&f.alarm, time.Now().Add(min(timeout, forever)))
	f.task.release()
	<-f.baton
	f.resume()
}

// Fire passes the lock to a parked fiber, in its turn among the worker's timers.
func (f *fiber) Fire() bool {
	f.baton <- struct{}{}
	return true
}

// Interrupt ends a park early.
func (f *fiber) Interrupt() {
	if queue := &f.task.worker.timers.Queue; queue.Cancel(&f.alarm) {
		queue.Set(&f.alarm, f.task.worker.wakeTime())
	}
}

// wakeFirst ends the park of a fiber of the running task, and has it run next.
func (f *fiber) wakeFirst() {
	if t := f.task; t.worker.timers.Queue.Cancel(&f.alarm) {
		t.posted = slices.Insert(t.posted, 0, f)
	}
}

// release passes the lock to the task's next posted fiber, or else unlocks it.
func (t *Task) release() {
	if len(t.posted) == 0 || t.solo != nil {
		t.worker.unlock()
		return
	}
	next := t.posted[0]
	t.posted = slices.Delete(t.posted, 0, 1)
	next.baton <- struct{}{}
}

// stepAside lets the posted fibers run first.
func (f *fiber) stepAside() {
	t := f.task
	t.posted = append(t.posted, f)
	t.release()
	<-f.baton
	t.worker.current = f
}

// resume is called with the lock, after a wait.
func (f *fiber) resume() {
	t := f.task
	f.endWait()
	if t.solo == f {
		t.solo = nil
	} else if t.solo != nil {
		f.stepAside()
	}
	t.worker.current = f
}

func (f *fiber) beginWait(wait Wait) {
	w := f.task.worker
	if t := f.task; t.goneAtWaitFor.Load() != 0 && t.goneAtWaitFor.Swap(0) == t.id {
		t.Ref().ClientGone()
	}
	now := w.rt.now()
	w.waitMu.Lock()
	f.inWait, f.wait, f.waitSince, f.reported = true, wait, now, f.reported && f.task.repeats
	f.prev, f.next = nil, w.waiting
	if w.waiting != nil {
		w.waiting.prev = f
	}
	w.waiting = f
	w.waitMu.Unlock()
}

func (f *fiber) endWait() {
	t, w := f.task, f.task.worker
	w.waitMu.Lock()
	if f.next != nil {
		f.next.prev = f.prev
	}
	if f.prev != nil {
		f.prev.next = f.next
	} else {
		w.waiting = f.next
	}
	if t.repeats && f == &t.entry && f.wait.Long {
		t.excuse(w.rt.now() - f.waitSince)
	}
	f.inWait, f.wait, f.prev, f.next = false, Wait{}, nil, nil
	w.waitMu.Unlock()
}

func (f *fiber) kill() {
	if f.killed {
		return
	}
	f.killed = true
	if f.inWait && f.wait.On != nil && !f.task.drainsOn(f) {
		f.wait.On.Interrupt()
	}
}

func (f *fiber) checkKilled() {
	if f.killed {
		panic(unwind{})
	}
}

// PendingSubrequests reports whether a light thread of t is in a Subrequest wait.
func (t *Task) PendingSubrequests() bool {
	return t.entry.wait.Subrequest || slices.ContainsFunc(t.children, func(f *fiber) bool { return f.wait.Subrequest })
}
