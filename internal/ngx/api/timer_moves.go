package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket/moves"
	"gateway/internal/luart"
	"gateway/internal/sys/errlog"
	"gateway/internal/timer"
)

// workerStart stands for init_worker_by_lua, whose timers may share a heartbeat.
var workerStart luart.Key[*moves.Run]

// seriesOf returns the series of runs that a timer belongs to, if the running task sets it.
func seriesOf(L *lua.LState, fn *lua.LFunction, repeat bool) *moves.Timer {
	task, site := luart.TaskOf(L), timer.Site{File: fn.Proto.SourceName, Line: fn.Proto.LineDefined}
	worker := movesWorker{task.Worker()}
	if parent := MovesOf(task); parent != nil {
		return parent.Sets(site, repeat)
	}
	if task.Phase != luart.InitWorker {
		return moves.NewTimer(worker, site, repeat)
	}
	return workerStart.Get(L, func(*lua.LState) *moves.Run {
		return moves.NewTimer(worker, timer.Site{}, false).Start(nil)
	}).Sets(site, repeat)
}

// MovesOf returns nil unless task runs for a timer.
func MovesOf(task *luart.Task) *moves.Run {
	run, ok := task.Source.(*timerRun)
	if !ok {
		return nil
	}
	run.task = task
	return run.moves
}

// Warn implements moves.Caller.
func (r *timerRun) Warn(message string) { r.scope.Log.Log(errlog.Warn, r, message) }

// AwaitEnd implements moves.Caller.
func (r *timerRun) AwaitEnd() { r.env.OnEnd(r.task, r) }

// TaskEnded implements luart.Cleanup.
func (r *timerRun) TaskEnded() { r.moves.End() }

// movesWorker implements moves.Worker.
type movesWorker struct{ *luart.Worker }

func (w movesWorker) Exiting() bool { return w.Timers().Exiting() }

func (w movesWorker) Hasten(series *moves.Timer) bool {
	return w.HastenTimers(func(host luart.TimerHost) bool {
		origin, ok := host.(*timerOrigin)
		return ok && origin.series == series
	})
}
