package luart

import (
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// holdUntilDue keeps the worker's lock until the timer queue is waiting in line
// with a late entry, and then runs code as the next request.
func (r rig) holdUntilDue(t *testing.T, before func(), code, want string) {
	t.Helper()
	r.Locked(func() {
		before()
		for !r.timers.Queue.Waiting() {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(2 * earlyAfter)
	})
	r.expect(t, code, want)
}

func (r rig) global(name string) *lua.LFunction {
	return lval.GetString(r.main.G.Global, name).(*lua.LFunction)
}

func TestLateTimersAllRunBeforeTheNextRequest(t *testing.T) {
	t.Parallel()
	r := newRig(Limits{})
	defer r.Close()
	r.run("ran = 0 function job() ran = ran + 1 end")
	r.holdUntilDue(t, func() {
		for range 500 {
			if err := r.AddTimer(r, 0, false, r.global("job"), nil); err != nil {
				t.Error(err)
			}
		}
	}, "return ran", "500")
}

// relay is a timer entry that wakes itself whenever it runs.
type relay struct {
	fiber
	worker *Worker
	runs   int
}

func (e *relay) Fire() bool {
	e.runs++
	e.worker.timers.Queue.Set(&e.alarm, e.worker.wakeTime())
	return false
}

func TestWaitersJoinTheBatchThatWakesThemUpToALimit(t *testing.T) {
	t.Parallel()
	r := newRig(Limits{})
	defer r.Close()
	e := &relay{worker: r.Worker}
	e.alarm.Firer = e
	r.Locked(func() {
		r.batch = batch{running: true, start: time.Now().Add(-time.Second)}
		r.timers.Queue.Set(&e.alarm, r.batch.start)
		if r.continueBatch() || e.runs != 1+maxJoined {
			t.Errorf("%d runs in one batch, want %d", e.runs, 1+maxJoined)
		}
		r.timers.Queue.Cancel(&e.alarm)
	})
}

func TestSleepLoopLetsRequestsIn(t *testing.T) {
	t.Parallel()
	r := newRig(Limits{})
	defer r.Close()
	ended := make(chan Result)
	go func() { ended <- r.run("turns = 0 repeat turns = turns + 1 sleep(0) until done") }()
	r.expect(t, "repeat sleep(0) until (turns or 0) > 10 done = true return 'in'", "in")
	if result := <-ended; result.Outcome != Returned {
		t.Errorf("the loop ended with %+v", result)
	}
}

func TestStandInCountsAsHoldingItsWorker(t *testing.T) {
	t.Parallel()
	r := newRig(Limits{})
	r.NewStandIn().Locked(func() {
		time.Sleep(time.Millisecond)
		if r.Held() < time.Millisecond {
			t.Errorf("held for %v", r.Held())
		}
	})
	if r.Held() != 0 {
		t.Errorf("a free worker is held for %v", r.Held())
	}
}
