package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	glua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/modules/lua"
	"gateway/internal/ngx/api"
	"gateway/internal/shdict"
	"gateway/internal/timer"
)

// abortGrace is how long after its limit a test may take to be stopped.
const abortGrace = 5 * time.Second

// resume carries on with a file's steps. See lua/spec/gateway/test/runner.lua.
var resume = luart.InlineChunk("@bundled/gateway/test", `return debug.getregistry()["`+runnerName+`"].resume(...)`)

// strayAssertion is how an assertion that fails in one of the spec's timers or light threads is logged.
var strayAssertion = regexp.MustCompile(`(?s) thread aborted: runtime error: (.*)\n(stack traceback:.*\n\tbundled/luassert\.lua:.*)`)

// file is the run of one spec file. One task runs it all, so that a socket lasts from a
// hook to a test. If a test hangs, that task is aborted, and another resumes after the step.
type file struct {
	*suite
	path   string
	shell  *config.Config
	worker *luart.Worker
	// deadline fires when the open case has had its time.
	deadline *time.Timer
	finished atomic.Bool

	// using is held while the rig's gateway changes.
	using sync.Mutex
	// earlier are the timers that the spec had set before the open test. They need the worker's lock.
	earlier []timer.Job
	// opened is when that test began, for what it leaves running.
	opened luart.Mark

	mu    sync.Mutex
	open  *result
	stubs []*stub
	// logged is how much of the log is older than the open case. A test clears the log.
	logged int
}

func (s *suite) runFile(path string) error {
	if err := s.rig.Reset(); err != nil {
		return err
	}
	shell, stopShell, err := s.rig.StartShell()
	if err != nil {
		return err
	}
	defer stopShell()
	f := &file{suite: s, path: path, shell: shell, deadline: time.NewTimer(s.Timeout)}
	f.worker = lua.Standalone(shell, func(int) {})
	s.coverage.trace(f.worker.Runtime())
	defer f.worker.Runtime().Watch()()
	s.report.beginFile(path)
	if result := f.worker.Run(f.call(f.install)); result.Err != nil {
		return result.Err
	}
	err = f.drive()
	f.closeStubs(false)
	if err != nil {
		return err // The worker may never be free.
	}
	f.worker.Close()
	for _, dict := range f.dicts() {
		dict.Release()
	}
	return nil
}

func (f *file) call(fn glua.LGFunction) *luart.Call {
	http := f.shell.Block(nginxconf.HTTP)
	return &luart.Call{
		Phase: luart.Timer, Log: http.Log, Host: &ngxapi.Env{Block: http}, Quiet: true,
		Fn: &glua.LFunction{IsG: true, GFunction: fn},
	}
}

func (f *file) dicts() map[string]*shdict.Dict { return ngxapi.ConfigOf(f.shell).Dicts }

// drive runs tasks until one has taken the last step.
func (f *file) drive() error {
	for cut := false; !f.finished.Load(); cut = true {
		began, ended := make(chan luart.Ref, 1), make(chan luart.Result, 1)
		call := f.call(nil)
		call.Chunk, call.Args = resume, []glua.LValue{glua.LBool(cut)}
		call.Begin = func(t *luart.Task) { began <- t.Ref() }
		f.deadline.Reset(f.Timeout)
		go func() { ended <- f.worker.Run(call) }()
		select {
		case result := <-ended:
			if !f.finished.Load() && !f.failCutShort(result, "") {
				return fmt.Errorf("%s: the run ended between two tests: %v", f.path, result.Err)
			}
		case <-f.deadline.C:
			if err := f.abort(began, ended); err != nil {
				return err
			}
		case <-f.ctx.Done():
			return errors.New("interrupted")
		}
	}
	return nil
}

// abort ends a task that has hung. One that spins holds the lock until the watchdog ends it.
func (f *file) abort(began <-chan luart.Ref, ended <-chan luart.Result) error {
	where := make(chan string, 1)
	go func() {
		task := <-began
		where <- task.Traceback()
		task.Abort()
	}()
	select {
	case result := <-ended:
		f.failCutShort(result, <-where)
		return nil
	case <-time.After(f.Timeout + abortGrace):
		f.fail(f.overdue(), "")
		f.close(false)
		return fmt.Errorf("%s: a test cannot be stopped, so the rest were not run", f.report.relative(f.path))
	}
}

func (f *file) overdue() string {
	return fmt.Sprintf("still running after %v (--timeout changes the limit)", f.Timeout)
}

func (f *file) failCutShort(result luart.Result, traceback string) bool {
	switch {
	case result.Outcome == luart.Aborted:
		return f.fail(f.overdue(), traceback)
	case result.Err == nil:
		return f.fail("ngx.exit or os.exit was called", "")
	case strings.Contains(result.Err.Message, "lua_busy_limit"):
		return f.fail(f.overdue(), result.Err.Traceback)
	}
	return f.fail(result.Err.Message, result.Err.Traceback)
}

// begin opens a case: a test, or else code that runs between tests and is reported only if it fails.
func (f *file) begin(name string, line int, isTest bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open = &result{file: f.path, name: name, line: line, isTest: isTest, status: passed, began: time.Now()}
	f.deadline.Reset(f.Timeout)
	f.logged = 0
	if !isTest {
		f.logged = len(f.rig.Log.Lines())
	}
}

// fail reports whether there was an open case to fail.
func (f *file) fail(message, traceback string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open != nil {
		f.open.failures = append(f.open.failures, newFailure(f.open, f.chunkName(), message, traceback))
	}
	return f.open != nil
}

func (f *file) chunkName() string { return "@" + f.report.relative(f.path) }

func (f *file) close(isPending bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.open
	f.open = nil
	if r == nil {
		return
	}
	r.took = time.Since(r.began)
	log := f.rig.Log.Lines()
	for _, line := range log[min(f.logged, len(log)):] {
		if match := strayAssertion.FindStringSubmatch(line); match != nil && !isPending {
			r.failures = append(r.failures, newFailure(r, f.chunkName(), match[1], match[2]))
		}
	}
	if len(r.failures) > 0 {
		r.status, r.log = failed, log
	} else if isPending {
		r.status = pending
	}
	if r.isTest || r.status == failed {
		f.report.add(r)
	}
}

// reset makes everything outside the spec's VM fresh.
func (f *file) reset() error {
	err := f.rig.Reset()
	f.emptyDicts()
	return err
}

func (f *file) emptyDicts() {
	for _, dict := range f.dicts() {
		dict.FlushAll()
		dict.FlushExpired(0)
	}
}

// prepare gives a gateway the spec's dictionaries in place of its own.
func (f *file) prepare(cfg *config.Config) {
	own := ngxapi.ConfigOf(cfg).Dicts
	for name, dict := range own {
		if shared := f.dicts()[name]; shared != nil && shared != dict {
			shared.Retain()
			dict.Release()
			own[name] = shared
		}
	}
	for _, rt := range lua.Runtimes(cfg) {
		f.coverage.trace(rt)
	}
}
