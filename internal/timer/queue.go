// Package timer owns when things run: a queue that fires entries in the order
// they are due, the pending and running limits of ngx.timer, and the record of
// each timer's runs. It knows neither Lua nor HTTP.
package timer

import (
	"container/heap"
	"sync"
	"sync/atomic"
	"time"
)

// Firer is what an Entry does when it is due. Fire is called with the worker's
// lock. It reports whether it has passed that lock to another goroutine.
type Firer interface{ Fire() (passed bool) }

// Entry is a place in a Queue. Its owner embeds it and sets Firer.
type Entry struct {
	Firer Firer
	due   time.Time
	order uint64
	slot  int // position in the heap plus one, or 0 when not queued
}

// Queue orders entries by due time and then in the order they were set. It has
// no goroutine while nothing is due.
type Queue struct {
	// OnDue is called, one call at a time, for as long as an entry is due. It waits
	// for its worker and has the entries taken out with Pop. Set it before any entry.
	OnDue func()

	mu      sync.Mutex
	entries entryHeap
	order   uint64
	alarm   *time.Timer
	waiting atomic.Bool // written under mu
}

// Set queues e, which must not be queued, to fire at due.
func (q *Queue) Set(e *Entry, due time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.order++
	e.due, e.order = due, q.order
	heap.Push(&q.entries, e)
	if e.slot == 1 && !q.waiting.Load() {
		q.arm()
	}
}

// Cancel takes e out of the queue. It returns false if e is not there, as when
// it has fired or is about to.
func (q *Queue) Cancel(e *Entry) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.slot == 0 {
		return false
	}
	heap.Remove(&q.entries, e.slot-1)
	if len(q.entries) == 0 {
		q.alarm.Stop()
	}
	return true
}

func (q *Queue) arm() {
	wait := time.Until(q.entries[0].due)
	if q.alarm == nil {
		q.alarm = time.AfterFunc(wait, q.announceDue)
	} else {
		q.alarm.Reset(wait)
	}
}

func (q *Queue) announceDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.Swap(true) {
		return
	}
	for q.hasDue(time.Now()) {
		q.mu.Unlock()
		q.OnDue()
		q.mu.Lock()
	}
	q.waiting.Store(false)
	if len(q.entries) > 0 {
		q.arm()
	}
}

// Waiting reports whether OnDue is being called. It costs one load.
func (q *Queue) Waiting() bool { return q.waiting.Load() }

// HasDue reports whether an entry is due by then.
func (q *Queue) HasDue(by time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.hasDue(by)
}

func (q *Queue) hasDue(by time.Time) bool { return len(q.entries) > 0 && !q.entries[0].due.After(by) }

// Pop takes out the first entry that is due by then, or returns nil.
func (q *Queue) Pop(by time.Time) Firer {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.hasDue(by) {
		return nil
	}
	return heap.Pop(&q.entries).(*Entry).Firer
}

type entryHeap []*Entry

func (h entryHeap) Len() int { return len(h) }

func (h entryHeap) Less(i, j int) bool { return h[i].compare(h[j]) < 0 }

func (e *Entry) compare(other *Entry) int {
	if c := e.due.Compare(other.due); c != 0 {
		return c
	}
	return int(int64(e.order - other.order))
}

func (h entryHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *entryHeap) Push(x any) {
	e := x.(*Entry)
	*h = append(*h, e)
	e.slot = len(*h)
}

func (h *entryHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], e.slot = nil, 0
	*h = (*h)[:last]
	return e
}
