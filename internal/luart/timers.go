package luart

import (
	"fmt"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
	"gateway/internal/timer"
)

// TimerHost gives each run of a timer its surroundings.
type TimerHost interface {
	// Prepare sets the call's Log, Source, Host and any Span, which ends with the run.
	// It holds the worker's lock.
	Prepare(call *Call)
}

// Timers returns the scheduler of w's timers, for counts and for shutdown.
func (w *Worker) Timers() *timer.Scheduler { return w.timers }

// AddTimer has fn, a Lua function, called with (premature, args...) after delay,
// and then at that interval if repeat is set.
func (w *Worker) AddTimer(host TimerHost, delay time.Duration, repeat bool, fn *lua.LFunction, args []lua.LValue) error {
	job := &timerJob{worker: w, host: host, repeats: repeat, fn: fn, args: append([]lua.LValue{lua.LFalse}, args...)}
	if err := w.timers.Add(job, min(delay, forever), repeat); err != nil {
		return err
	}
	how := timer.Once
	if repeat {
		how = timer.Every
	} else if f := w.current; f != nil && f.task.Phase == Timer && f.task.handler == fn.Proto {
		how = timer.Chain
	}
	w.rt.timers.Expect(job.site(), min(delay, forever), how)
	return nil
}

type timerJob struct {
	worker  *Worker
	host    TimerHost
	repeats bool
	fn      *lua.LFunction
	args    []lua.LValue
}

// site names the timer in labels and spans. loadstring names a chunk by its source, unless it is given a name.
func (j *timerJob) site() timer.Site {
	name := j.fn.Proto.SourceName
	if strings.ContainsAny(name, " \t\n\"'([{=") && name[0] != '@' && name[0] != '=' {
		name = "=" + stringChunk
	}
	return siteOf(name, j.fn.Proto.LineDefined)
}

// siteOf names a file in full, where messages would cut a long path.
func siteOf(name string, line int) timer.Site {
	if name != "" && (name[0] == '@' || name[0] == '=') {
		return timer.Site{File: name[1:], Line: line}
	}
	return timer.Site{File: lval.ChunkID(name), Line: line}
}

// VisitValues implements Holder.
func (j *timerJob) VisitValues(visit func(lua.LValue)) {
	visit(j.fn)
	for _, arg := range j.args {
		visit(arg)
	}
}

// Start implements timer.Job. The new goroutine inherits the lock.
func (j *timerJob) Start(premature bool, done func()) {
	go func() {
		w := j.worker
		defer w.unlock()
		defer done()
		j.args[0] = lua.LBool(premature)
		call := Call{Phase: Timer, Fn: j.fn, Args: j.args}
		j.host.Prepare(&call)
		run := timer.Run{Start: time.Now()}
		t := w.newTask(&call, w.rt.now())
		t.repeats = j.repeats
		t.execute(&call)
		run.Duration, run.SocketFailures = time.Since(run.Start), t.failures
		run.RedisRefusals, run.LoggedErrors = t.Redis.Refusals(), t.loggedErrors
		run.Failed = t.threadFailed || t.result.Outcome == Failed
		if t.Span != nil {
			t.endTimerSpan(j.site(), run)
		}
		t.recycle()
		w.rt.timers.Add(j.site(), run)
	}()
}

// Drop implements timer.Job.
func (j *timerJob) Drop(reason error) {
	rt, proto := j.worker.rt, j.fn.Proto
	if reason != nil {
		if rt.opts.LogPrefix != "" {
			reason = fmt.Errorf("%slua: %w", rt.opts.LogPrefix, reason)
		}
		rt.opts.Log.Logf(errlog.Alert, "lua failed to run timer with function defined at %s:%d: %v",
			proto.SourceName, proto.LineDefined, reason)
		rt.timers.Add(j.site(), timer.Run{Start: time.Now(), Failed: true})
	}
}
