package ngxapi

import (
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/cosocket/moves"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

func timerRows() []Row {
	phases := luart.AnyPhase &^ (luart.Init.Bit | luart.ExitWorker.Bit | luart.Thread.Bit)
	return []Row{
		{Name: "ngx.timer.at", Phases: phases, Fn: func(L *lua.LState) int { return addTimer(L, false) }},
		{Name: "ngx.timer.every", Phases: phases, Fn: func(L *lua.LState) int { return addTimer(L, true) }},
		{Name: "ngx.timer.pending_count", Fn: func(L *lua.LState) int {
			pending, _ := luart.WorkerOf(L).Timers().Counts()
			return lval.Return(L, lval.Int(pending))
		}},
		{Name: "ngx.timer.running_count", Fn: func(L *lua.LState) int {
			_, running := luart.WorkerOf(L).Timers().Counts()
			return lval.Return(L, lval.Int(running))
		}},
		{Name: "ngx.sleep", Phases: luart.Yieldable, Fn: sleep},
	}
}

// Milliseconds cuts seconds to nginx's resolution. NaN is 0, and a century is forever.
func Milliseconds(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	if math.IsNaN(seconds) {
		return 0
	}
	return time.Duration(max(min(seconds*1000, century), -century)) * time.Millisecond
}

func sleep(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "attempt to pass %d arguments, but accepted 1")
	delay := Milliseconds(lval.CheckNumber(L, 1))
	if delay < 0 {
		return lval.Errorf(L, `invalid sleep duration "%d"`, delay.Milliseconds())
	}
	task := luart.TaskOf(L)
	if run := MovesOf(task); run != nil {
		run.Sleep(delay, task.Sleep)
	} else {
		task.Sleep(delay)
	}
	return 0
}

func addTimer(L *lua.LState, repeat bool) int {
	lval.CheckCount(L, 2, math.MaxInt, "expecting at least 2 arguments but got %d")
	delay := max(Milliseconds(lval.CheckNumber(L, 1)), 0)
	if repeat && delay == 0 {
		return lval.Error(L, "delay cannot be zero")
	}
	fn, env := luart.CheckLuaFunction(L, 2), EnvOf(L)
	origin := &timerOrigin{scope: env.Scope(), series: seriesOf(L, fn, repeat)}
	if env.Session != nil {
		origin.context = env.Session.TimerContext()
	} else if parent, ok := luart.TaskOf(L).Source.(*timerRun); ok {
		origin.context = parent.context
	}
	if err := luart.WorkerOf(L).AddTimer(origin, delay, repeat, fn, lval.Args(L)[2:]); err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lval.Int(1))
}

// timerOrigin is what a timer keeps of the handler that set it. As in nginx that
// is the block, so a timer set at start uses the http block's resolver.
type timerOrigin struct {
	scope   *config.Scope
	context string
	series  *moves.Timer
}

// timerRun is one run's surroundings, and the source of its log lines.
type timerRun struct {
	*timerOrigin
	env    Env
	number uint64
	moves  *moves.Run
	task   *luart.Task // set by movesOf
}

// Prepare implements luart.TimerHost.
func (o *timerOrigin) Prepare(call *luart.Call) {
	run := &timerRun{timerOrigin: o, env: Env{Block: o.scope}, number: ConfigOf(o.scope.Config).NextLogNumber()}
	run.moves = o.series.Start(run)
	call.Log, call.Source, call.Host = o.scope.Log, run, &run.env
	if begin := *TimerSpans.Of(o.scope); begin != nil {
		call.Span = begin()
	}
}

// LogNumber implements errlog.Source.
func (r *timerRun) LogNumber() uint64 { return r.number }

// AppendLogContext implements errlog.Source.
func (r *timerRun) AppendLogContext(line []byte) []byte {
	return append(append(line, ", context: ngx.timer"...), r.context...)
}
