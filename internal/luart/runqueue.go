package luart

import "time"

// Requests, and calls whose socket or pipe is ready, queue on the worker's mutex,
// which serves them within one round. Timers, sleepers and semaphore waiters are in
// the timer queue, which takes a single place in that line. When its turn comes,
// all that are due run as one batch, each passing the lock to the next. That is
// what nginx does on each turn of its loop.
const (
	// earlyAfter is how late a wake-up may be before its batch goes to the front of
	// the line. A long round would otherwise fill lua_max_pending_timers.
	earlyAfter = time.Millisecond
	// earlyPause, times the length of a batch, is how long the next cannot go to the
	// front. So a loop around ngx.sleep(0) does not run between any two requests.
	earlyPause = 4
	// maxJoined is how many waiters may join the batch that wakes them. nginx has no
	// limit, and two threads that post to each other hold its worker for good.
	maxJoined = 256
)

// batch is the state of a worker's wake-ups, guarded by its lock.
type batch struct {
	running bool
	// start is also the time by which an entry must be due to belong to it.
	start     time.Time
	joined    int
	nextEarly time.Time
}

func (w *Worker) lock() time.Duration {
	w.mu.Lock()
	return w.beginHold()
}

func (w *Worker) beginHold() time.Duration {
	now := w.rt.now()
	w.heldSince.Store(int64(now))
	if w.actsAs != nil {
		w.actsAs.lentSince.Store(int64(now))
	}
	return now
}

// unlock passes the lock to the next wake-up of a batch, or else frees it.
func (w *Worker) unlock() {
	w.ran, w.current = w.ran || w.current != nil, nil
	if !w.batch.running && w.timers.Queue.Waiting() {
		w.beginBatchIfLate()
	}
	if w.batch.running && w.continueBatch() {
		return
	}
	w.heldSince.Store(0)
	if w.actsAs != nil {
		w.actsAs.lentSince.Store(0)
	}
	w.mu.Unlock()
}

// runDue waits in line for the timer queue, and begins a batch.
func (w *Worker) runDue() {
	w.lock()
	w.batch = batch{running: true, start: time.Now()}
	w.unlock()
}

func (w *Worker) beginBatchIfLate() {
	if now := time.Now(); now.After(w.batch.nextEarly) && w.timers.Queue.HasDue(now.Add(-earlyAfter)) {
		w.batch = batch{running: true, start: now}
	}
}

// continueBatch reports whether a wake-up has taken the lock.
func (w *Worker) continueBatch() bool {
	b, queue := &w.batch, &w.timers.Queue
	for next := queue.Pop(b.start); next != nil; next = queue.Pop(b.start) {
		w.beginHold()
		if next.Fire() {
			return true
		}
	}
	now := time.Now()
	b.running, b.nextEarly = false, now.Add(earlyPause*now.Sub(b.start))
	return false
}

// wakeTime is the due time for a fiber that the lock's holder wakes.
func (w *Worker) wakeTime() time.Time {
	if b := &w.batch; b.running && b.joined < maxJoined {
		b.joined++
		return b.start
	}
	return time.Now()
}

// Held returns how long the present call has had w, or 0 if w is free.
func (w *Worker) Held() time.Duration {
	since := max(w.heldSince.Load(), w.lentSince.Load())
	if since == 0 {
		return 0
	}
	return w.rt.now() - time.Duration(since)
}
