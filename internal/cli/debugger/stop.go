package debugger

import (
	"cmp"
	"math"
	"sync"

	"github.com/google/go-dap"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// step says where Lua stops next.
type step struct {
	// anywhere is a pause.
	anywhere bool
	// Otherwise it is in this strand, with no more than depth calls on its stack.
	strand luart.Strand
	depth  int
}

// stop is a call that has stopped before a statement.
type stop struct {
	client *client
	// path and line are where the statement begins.
	path   string
	line   int
	strand luart.Strand
	depth  int
	// jobs takes work for the stopped call, and nil to let it go on. over is closed when it has.
	jobs chan func(*lua.LState)
	over chan struct{}
	// handles are what the client may expand, by variablesReference less one.
	handles []handle
}

// evaluating has the IDs of the workers in which the client's code is running. That
// never stops. Nor does what runs while it waits, which would keep the worker from it.
var evaluating sync.Map

// reached is the line hook.
func (c *client) reached(L *lua.LState, path string, line int) {
	condition, isBreakpoint := (*c.breakpoints.Load())[path].conditions[line]
	step := c.step.Load()
	if !isBreakpoint && step == nil {
		return
	}
	if _, busy := evaluating.Load(luart.WorkerOf(L).ID); busy {
		return
	}
	why := dap.StoppedEventBody{ThreadId: thread, AllThreadsStopped: true}
	switch {
	case step != nil && step.anywhere && c.step.CompareAndSwap(step, nil):
		why.Reason = "pause"
	case step != nil && step.strand == luart.StrandOf(L) && len(luart.LuaFrames(L)) <= step.depth:
		c.step.CompareAndSwap(step, nil)
		why.Reason = "step"
	case !isBreakpoint:
		return
	default:
		why.Reason = "breakpoint"
		if condition == "" {
			break
		}
		values, err := run(L, 0, condition)
		if err != nil {
			why.Text = "the condition failed: " + err.Error()
		} else if len(values) == 0 || !lval.Truthy(values[0]) {
			return
		}
	}
	c.halt(L, path, line, why)
}

// halt does the client's work until it lets the call go on, or leaves.
func (c *client) halt(L *lua.LState, path string, line int, why dap.StoppedEventBody) {
	worker, hasTurn := luart.WorkerOf(L), false
	worker.Pause(func() {
		select {
		case c.turn <- struct{}{}:
			hasTurn = true
		case <-c.gone:
		}
	})
	if !hasTurn {
		return
	}
	defer func() { <-c.turn }()
	// The breakpoint may have been removed during the wait.
	if _, still := (*c.breakpoints.Load())[path].conditions[line]; !still && why.Reason == "breakpoint" {
		return
	}
	s := &stop{
		client: c, path: path, line: line, strand: luart.StrandOf(L), depth: len(luart.LuaFrames(L)),
		jobs: make(chan func(*lua.LState)), over: make(chan struct{}),
	}
	lval.SetString(L.G.Registry, shownKey, lval.NewTable(0, 0))
	// An evaluation may end the handler, which unwinds through here.
	defer func() {
		lval.SetString(L.G.Registry, shownKey, lua.LNil)
		if c.stopped.CompareAndSwap(s, nil) {
			c.event("continued", dap.ContinuedEventBody{ThreadId: thread, AllThreadsContinued: true})
		}
		close(s.over)
	}()
	// A step that a breakpoint has cut short is over, but another call's is not.
	if step := c.step.Load(); step != nil && step.strand == s.strand {
		c.step.CompareAndSwap(step, nil)
	}
	c.stopped.Store(s)
	c.event("stopped", why)
	for {
		var job func(*lua.LState)
		worker.Pause(func() {
			select {
			case job = <-s.jobs:
			case <-c.gone:
			}
		})
		if job == nil {
			return
		}
		job(L)
	}
}

// do has the stopped call run job, unless it has gone on.
func (s *stop) do(job func(*lua.LState)) {
	done := make(chan struct{})
	select {
	case s.jobs <- func(L *lua.LState) { defer close(done); job(L) }:
		<-done
	case <-s.over:
	}
}

// resume answers continue and the three steps.
func (c *client) resume(r request) {
	s := c.stopped.Swap(nil)
	if s == nil {
		c.respond(r, nil, errRunning)
		return
	}
	if depth, ok := map[string]int{"next": s.depth, "stepIn": math.MaxInt, "stepOut": s.depth - 1}[r.Command]; ok {
		c.step.Store(&step{strand: s.strand, depth: depth})
	}
	c.respond(r, dap.ContinueResponseBody{AllThreadsContinued: true}, nil)
	select {
	case s.jobs <- nil:
	case <-s.over:
	}
}

// stackTrace numbers frames from 1, innermost first.
func (s *stop) stackTrace(L *lua.LState, args dap.StackTraceArguments) (dap.StackTraceResponseBody, error) {
	c, frames := s.client, luart.LuaFrames(L)
	body := dap.StackTraceResponseBody{StackFrames: []dap.StackFrame{}, TotalFrames: len(frames)}
	for i := max(args.StartFrame, 0); i < len(frames) && (args.Levels <= 0 || len(body.StackFrames) < args.Levels); i++ {
		name, _ := frames[i].Name()
		shown := dap.StackFrame{Id: i + 1, Name: cmp.Or(name, frames[i].ShortSource()), PresentationHint: "subtle"}
		path, line := s.path, s.line
		if i > 0 {
			path, line = luart.WorkerOf(L).Runtime().Written(frames[i])
		}
		if path != "" {
			shown.Source = &dap.Source{Path: cmp.Or((*c.breakpoints.Load())[resolve(path)].path, path)}
			shown.Line, shown.Column, shown.PresentationHint = line+c.lineShift, 1+c.columnShift, ""
		}
		body.StackFrames = append(body.StackFrames, shown)
	}
	return body, nil
}
