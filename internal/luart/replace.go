package luart

// Replacement is Fork for a worker that takes the place of old. The two share a lock,
// because ngx.ctx can carry values from a request on one to a subrequest on the other.
func (w *Worker) Replacement(old *Worker, pid int) *Worker {
	next := w.copy(old.ID, pid)
	w.rt.mu.Lock()
	next.mu, next.roots = old.mu, old.roots
	w.rt.mu.Unlock()
	old.replaced.Store(true)
	return next.startCollector()
}

// exit ends what a worker does by itself, for os.exit: its timers, pending and running.
// Requests may finish, unless it had not started.
func (w *Worker) exit(caller *Task) {
	w.timers.Stop()
	w.unfit = w.unfit || caller.Phase == InitWorker
	for t := w.live.first; t != nil; t = t.next {
		if t.Phase == Timer {
			t.stop(Aborted)
		}
	}
	w.rt.opts.WorkerExit(w)
}

// Idle reports whether no call is running or waiting in w.
func (w *Worker) Idle() (idle bool) {
	w.Locked(func() { idle = w.live.first == nil })
	return idle
}
