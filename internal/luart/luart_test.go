package luart

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

type logBuffer struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBuffer) WriteLog(_ errlog.Level, line []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
}

// take returns the messages logged since the last call.
func (b *logBuffer) take() (messages []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, line := range b.lines {
		_, message, _ := strings.Cut(strings.TrimSpace(line), ": ")
		messages = append(messages, message)
	}
	b.lines = nil
	return messages
}

type signal chan struct{}

func (s signal) Interrupt() { close(s) }

func (signal) String() string { return "127.0.0.1:6379" }

type counter struct{ n int }

var counterClass = lval.NewClass("counter",
	func(c *counter, _ func(lua.LValue) lua.LValue) *counter { return new(*c) }, lval.NoValues)

type rig struct {
	*Worker
	log *logBuffer
}

func (r rig) Prepare(call *Call) { call.Log = r.rt.opts.Log }

func seconds(L *lua.LState) time.Duration {
	return time.Duration(lval.CheckNumber(L, 1) * float64(time.Second))
}

func newRig(limits Limits) rig {
	r := rig{log: new(logBuffer)}
	r.Worker = New(Options{
		Log: errlog.New(errlog.Target{Sink: r.log, Level: errlog.Error}), Limits: limits,
		Open: func(L *lua.LState) {
			setFunctions(L, L.G.Global, []function{
				{"spawn", Spawn}, {"join", WaitThreads},
				{"sleep", func(L *lua.LState) int { TaskOf(L).Sleep(seconds(L)); return 0 }},
				{"block", func(L *lua.LState) int { time.Sleep(seconds(L)); return 0 }},
				{"exit", func(L *lua.LState) int { TaskOf(L).Exit(lval.CheckInt(L, 1)); return 0 }},
				{"crash", func(*lua.LState) int { panic("boom") }},
				{"receive", func(L *lua.LState) int {
					stop, timeout := make(signal), seconds(L)
					TaskOf(L).Wait(Wait{On: stop, Op: "receive from", Peer: stop}, func() {
						select {
						case <-stop:
						case <-time.After(timeout):
						}
					})
					return 0
				}},
				{"every", func(L *lua.LState) int {
					_ = WorkerOf(L).AddTimer(r, seconds(L), true, CheckLuaFunction(L, 2), nil)
					return 0
				}},
				{"counter", func(L *lua.LState) int { return lval.Return(L, counterClass.New(new(counter), lua.LNil)) }},
				{"count", func(L *lua.LState) int {
					c := counterClass.Check(L, 1)
					c.n++
					return lval.Return(L, lval.Int(c.n))
				}},
			})
		},
	}).NewWorker(0, 1)
	return r
}

func (r rig) run(code string) Result {
	return r.Run(&Call{Phase: Timer, Chunk: InlineChunk("@t.lua", code), Log: r.rt.opts.Log})
}

func (r rig) expect(t *testing.T, code, want string) {
	t.Helper()
	if result := r.run(code); result.Outcome != Returned || lval.RawString(result.Value) != want {
		t.Errorf("%s\ngot %+v, want %s", code, result, want)
	}
}

func TestRunDoesNotAllocate(t *testing.T) {
	r := newRig(Limits{})
	call := &Call{Phase: Timer, Chunk: InlineChunk("=x", "return pcall(type, 1)")}
	for range 100 {
		r.Run(call) // until it is compiled
	}
	if n := testing.AllocsPerRun(100, func() { r.Run(call) }); n > 0 {
		t.Errorf("%v allocations per call", n)
	}
}

func BenchmarkRun(b *testing.B) {
	r := newRig(Limits{})
	for _, code := range []string{"return 1", "exit(0)", "for _ in coroutine.wrap(function() coroutine.yield(1) end) do end"} {
		call := &Call{Phase: Timer, Chunk: InlineChunk("=x", code)}
		b.Run(code[:7], func(b *testing.B) {
			for b.Loop() {
				r.Run(call)
			}
		})
	}
}

// The tests in a bubble also fail if they leave a goroutine behind.

func TestEndingsPassThroughPcallAndCoroutinesAndKillThreads(t *testing.T) {
	for ending, want := range map[string]Outcome{"exit(7)": Exited, "crash()": Failed, "os.exit(3)": Failed} {
		for _, place := range []string{"pcall(f)", "xpcall(f, f)", "coroutine.resume(coroutine.create(f))", "join(spawn(f))"} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(Limits{})
				defer r.Close()
				start := time.Now()
				result := r.run(`local n = 1; function get() return n end
					spawn(function() pcall(receive, 100) n = 2 end)
					spawn(function() coroutine.wrap(function() sleep(100) end)() n = 3 end)
					local function f() pcall(function() ` + ending + ` end) n = 4 end
					` + place + ` n = 5`)
				if result.Outcome != want || time.Since(start) > 0 || (want == Failed) != (len(r.log.take()) == 1) {
					t.Errorf("%s in %s: %+v after %v", ending, place, result, time.Since(start))
				}
				r.expect(t, "return get()", "1")
			})
		}
	}
}

func TestAbortInterruptsAWaitAndSparesTheNextTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(Limits{})
		var ref Ref
		time.AfterFunc(time.Second, func() { r.Locked(func() { ref = r.live.first.Ref() }); ref.Abort() })
		if result := r.run("pcall(receive, 100) reached = true"); result.Outcome != Aborted {
			t.Errorf("got %+v", result)
		}
		time.AfterFunc(time.Second, ref.Abort)
		r.expect(t, "sleep(2) return reached", "nil")
	})
}

func TestAbandonedCoroutinesAreStoppedAndKeptOnesAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(Limits{})
		defer r.Close()
		r.run(`local inner = coroutine.wrap(function() for i = 1, 9 do coroutine.yield(i) end end)
			package.loaded.kept = coroutine.wrap(function() local f = inner; inner = nil; while true do coroutine.yield(f()) end end)
			package.loaded.kept()`)
		r.expect(t, `local mine = coroutine.wrap(function() coroutine.yield() coroutine.yield("mine") end) mine()
			for _ = 1, 3000 do
				local co; co = coroutine.create(function() coroutine.yield(co) end)
				coroutine.resume(co)
			end
			return mine() .. package.loaded.kept()`, "mine2")
		if n := len(r.gc.started); n > minSweep {
			t.Errorf("%d coroutines are still alive", n)
		}
	})
}

func TestForkCopiesTheStateAndSharesNothing(t *testing.T) {
	template := newRig(Limits{})
	template.run(`local n, object = 0, counter()
		function add() n = n + count(object) end
		function get() return n end
		cycle = setmetatable({[1e9] = "far"}, {__index = function() return "meta" end}) cycle[cycle] = cycle
		chain = {} for _ = 1, 50000 do chain = {chain} end
		fresh = coroutine.wrap(function() coroutine.yield(n) end)
		function string.twice(s) return s .. s end
		add()`)
	for id := range 2 {
		worker := rig{template.Fork(id, id), template.log}
		worker.expect(t, `add() return table.concat({get(), cycle[cycle][1e9], cycle.x, fresh(), ("a"):twice(), tostring(leak)}, " ")`,
			"3 far meta 3 aa nil")
		worker.run(`leak = true string.twice = nil getfenv(print).leak = true`)
		worker.Close()
	}
}

func TestTasksWaitForAModuleThatIsLoading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(Limits{})
		r.run(`loads = 0
			function package.preload.slow() loads = loads + 1 sleep(1) return {n = loads} end
			function package.preload.a() sleep(1) return require "b" end
			function package.preload.b() sleep(1) return require "a" end`)
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() { r.expect(t, `return require("slow").n`, "1") })
		}
		for _, name := range []string{"a", "b"} {
			group.Go(func() {
				if err := r.run(`require "` + name + `"`).Err; err == nil || !strings.Contains(err.Message, "loop or previous error") {
					t.Errorf("a cycle through %s gave %v", name, err)
				}
			})
		}
		group.Wait()
	})
}
