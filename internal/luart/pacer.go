package luart

import (
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/gcpace"
)

const (
	// A worker that has run anything gets a pass after calmPause, or calmRest times
	// the length of its last one if that is more.
	calmPause = time.Second
	calmRest  = 200
	// While the heap grows, one comes for each quarter of it that is allocated, but
	// no sooner than pressedRest times the last one's length.
	pressedRest = 4
	// minGrowth is the least that counts as growth, or as allocation.
	minGrowth = 4 << 20
	// The pacer looks at the heap more often while it is being allocated from.
	shortestTick, longestTick = 5 * time.Millisecond, 200 * time.Millisecond
)

// pacer decides when a worker makes a pass. It has a goroutine for as long as the
// worker needs passes.
type pacer struct {
	due   atomic.Bool
	ended chan struct{}
	// cost is the length of the last pass, and last when it ended.
	cost, last atomic.Int64
}

// pace makes sure that w has a pacer.
func (w *Worker) pace() {
	if w.gc.pacer == nil && !w.gc.frozen {
		w.gc.pacer = &pacer{ended: make(chan struct{})}
		w.gc.pacer.last.Store(int64(w.rt.now()))
		go w.gc.pacer.run(w)
	}
}

func (c *collector) stopPacer() {
	if c.pacer != nil {
		close(c.pacer.ended)
		c.pacer = nil
	}
}

func (p *pacer) run(w *Worker) {
	// floor follows the live heap down at once, and up slowly.
	floor, atPass := gcpace.Heap()
	atTick := atPass
	for tick := shortestTick; ; tick = min(2*tick, longestTick) {
		select {
		case <-p.ended:
			return
		case <-time.After(tick):
		}
		live, allocated := gcpace.Heap()
		if allocated-atTick > minGrowth/4 {
			tick = shortestTick
		}
		floor, atTick = min(floor, live), allocated
		rested, cost := w.rt.now()-time.Duration(p.last.Load()), time.Duration(p.cost.Load())
		pressed := live > floor+floor/4+minGrowth && allocated-atPass > max(live/4, minGrowth) && rested > pressedRest*cost
		switch {
		case p.due.Load():
			w.interrupt.Request() // A long call has the lock.
		case pressed || rested > max(calmPause, calmRest*cost):
			floor, atPass = floor+(live-floor)/16, allocated
			p.due.Store(true)
			go w.Locked(w.attendIdle)
		}
	}
}

// attendIdle does what is due while no Lua runs.
func (w *Worker) attendIdle() {
	w.interrupt.Cancel() // The watchdog asks again if the request was its own.
	w.attend(0)
}

// interrupted is the handler of a worker's interrupt.
func interrupted(L *lua.LState) {
	w := WorkerOf(L)
	w.heedBreak()
	Checkpoint(L)
	// A binding that polls may be in no state to have Lua run.
	if frame, ok := lval.FrameAt(L, 0); ok && !frame.Function().IsG {
		w.attend(w.Held())
		w.current.checkKilled()
	}
}

// attend does what the pacer and a shortage of memory have asked for. held is for how
// long the running task, if there is one, has had the worker.
func (w *Worker) attend(held time.Duration) {
	if w.short.Load() {
		defer w.short.Store(false)
		w.relieve(held)
	}
	p := w.gc.pacer
	if p == nil || !p.due.Load() {
		return
	}
	start := w.rt.now()
	switch {
	case !w.gc.needsPasses():
		w.gc.stopPacer()
	case w.ran || w.current != nil:
		w.ran = false
		w.pass()
		p.cost.Store(int64(w.rt.now() - start))
	}
	p.last.Store(int64(w.rt.now()))
	p.due.Store(false)
	if !w.gc.frozen {
		w.finalize()
	}
}
