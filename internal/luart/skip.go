package luart

import (
	"time"

	"gateway/internal/luart/lval"
)

// NextWake returns how long it is, at most limit, until a timer or sleeper of any worker is due.
func (rt *Runtime) NextWake(limit time.Duration) time.Duration {
	for _, w := range rt.workerList() {
		if due, ok := w.timers.Queue.Next(); ok {
			limit = min(limit, max(time.Until(due), 0))
		}
	}
	return limit
}

// Skip brings all timers and sleepers forward, as if that much time had passed.
func (rt *Runtime) Skip(by time.Duration) {
	for _, w := range rt.workerList() {
		w.timers.Queue.Skip(by)
	}
}

// Settled reports whether nothing was due by then, and every task is asleep or has been in one
// wait, such as a socket's, for longer than patience. It waits for each worker's lock.
func (rt *Runtime) Settled(by time.Time, patience time.Duration) bool {
	settled := true
	for _, w := range rt.workerList() {
		w.Locked(func() {
			settled = settled && !w.timers.Queue.HasDue(by)
			for f := w.waiting; f != nil && settled; f = f.next {
				settled = f.wait.Long || f.wait.On == Interrupter(f) || rt.now()-f.waitSince > patience
			}
		})
	}
	return settled
}

// Traceback returns where the task waits, or "" if it has ended. It waits for the worker's lock.
func (r Ref) Traceback() (traceback string) {
	r.task.worker.Locked(func() {
		if r.task.id == r.id {
			traceback = lval.Traceback(r.task.entry.stack(), 0)
		}
	})
	return traceback
}
