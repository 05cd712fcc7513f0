package luart

import (
	"time"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/gcpace"
)

// Workers share one heap, and Go does not say who filled it. So when it is nearly full,
// each worker weighs its values, and fails the tasks that are to blame.
const (
	// A task is to blame if it alone holds one part in greedyShare of the limit.
	greedyShare = 8
	// So is one that has had its worker for greedyHold, if the worker's values have grown
	// by one part in growthShare since the last weighing, or at first are one in firstShare.
	greedyHold  = 25 * time.Millisecond
	growthShare = 32
	firstShare  = 4
)

// memoryShort is called from outside, after each collection that leaves too little room.
func (w *Worker) memoryShort() {
	if !w.short.Swap(true) {
		go w.Locked(w.attendIdle)
	}
	w.interrupt.Request()
}

// relieve makes a pass, and weighs. It raises an error in the running task if that is to
// blame, and aborts any other that is.
func (w *Worker) relieve(held time.Duration) {
	c, start := &w.gc, w.rt.now()
	// Where nobody is to blame, requests must still be served.
	if c.frozen || held < greedyHold && start < c.nextWeighing {
		return
	}
	m, limit := newMarker(), gcpace.Limit()
	var greedy []*Task
	counted := 0
	w.markRoots(m, func(t *Task) {
		if t != nil && m.Bytes-counted >= limit/greedyShare {
			greedy = append(greedy, t)
		}
		counted = m.Bytes
	})
	w.sweep(m)
	c.nextWeighing = w.rt.now() + pressedRest*(w.rt.now()-start)
	grown := c.weight > 0 && counted-c.weight >= limit/growthShare || c.weight == 0 && counted >= limit/firstShare
	blamed := len(greedy) == 0 && held >= greedyHold && grown
	if c.weight == 0 || counted < c.weight || grown {
		c.weight = counted
	}
	for _, t := range greedy {
		if w.current != nil && t == w.current.task {
			blamed = true
		} else if !t.stopped {
			t.abort(t.entry.stack(), "not enough memory", "")
		}
	}
	if blamed {
		c.weight = 0
		lval.OutOfMemory()
	}
}
