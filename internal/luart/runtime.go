// Package luart runs Lua: one VM to a Worker, and one Task for each handler or
// timer call, with its light threads and coroutines. It also owns the libraries
// that need those (base, coroutine, debug, package) and the watchdog. It knows
// nothing of HTTP or of the configuration.
//
// A task runs on its caller's goroutine. It holds the worker's lock while Lua
// runs and drops it in Wait, so tasks of one worker share globals and never run
// at once. Bindings are stateless Go functions: they find their task with
// TaskOf, and their worker's state with a Key. Errors, exits and kills unwind
// through bindings as panics, so a binding cleans up with defer, and uses PCall
// in place of LState.PCall.
package luart

import (
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/tier"
	"gateway/internal/sys/errlog"
	"gateway/internal/timer"
)

// Module is a library of the host's own, loaded by the first require of its name.
type Module struct {
	Name string
	// Open returns the module's value. It runs at most once in each VM. If it
	// is nil, the module is the Lua file of that name in Options.Bundled.
	Open func(L *lua.LState) lua.LValue
	// Last puts it behind every Lua file, where a C module is. Its name may well be that of a user's own.
	Last bool
}

// Tier says when a Lua function goes from the interpreter to the compiler.
type Tier = tier.Policy

// The values of lua_tier.
const (
	TierAuto        = tier.Auto
	TierInterpreted = tier.Interpreted
	TierCompiled    = tier.Compiled
)

// Options describes the VMs of one configuration.
type Options struct {
	// Log takes what is about no task, and the watchdog's reports.
	Log *errlog.Logger
	// LogPrefix starts the lines that nginx marks with the subsystem: "stream " or nothing.
	LogPrefix string
	// Stdout is io.stdout. The default is the process's.
	Stdout io.Writer
	// Environ is what os.getenv and child processes see, as NAME=VALUE. Nil means
	// the process's environment, which init_by_lua always sees as well.
	Environ []string
	// Path and CPath are lua_package_path and lua_package_cpath.
	Path, CPath string
	// Modules are found before any file, since their originals need C or the FFI.
	Modules []Module
	// Bundled holds Lua modules, such as "resty/redis.lua". They are found after
	// the explicit entries of Path and before those that ";;" adds.
	Bundled fs.FS
	// Open adds the host's globals to a new VM.
	Open func(L *lua.LState)
	// NewHost, if set, returns the Host of a task that the runtime starts by itself, for __gc.
	NewHost func() Holder
	// Standalone is set by `gateway run`, where coroutines and errors behave as in
	// plain LuaJIT.
	Standalone bool
	// Exit is told of os.exit, which then ends the task as Task.Exit does. If it is
	// nil, os.exit fails the task.
	Exit func(status int)
	// WorkerExit, if set, is told under the worker's lock that os.exit has ended its timers.
	WorkerExit func(*Worker)
	// Tier says which functions are compiled.
	Tier Tier
	// Limits are for Runtime.Watch.
	Limits Limits
	// MaxPendingTimers and MaxRunningTimers apply to each worker. 0 means nginx's default.
	MaxPendingTimers, MaxRunningTimers int
}

// Runtime is what the workers of one configuration share: options, compiled
// code and the records that the status page shows.
type Runtime struct {
	// phaseTimes is nil until TimePhases.
	phaseTimes atomic.Pointer[phaseTimes]

	opts    Options
	modules map[string]Module
	epoch   time.Time
	code    codeCache
	pinned  Pinned
	keeper  *Keeper
	tracer  Tracer
	origins sync.Map // of what the tracer was asked about, by chunk name
	timers  timer.Ledger
	warned  sync.Map
	// nextCollection is when collectgarbage may next do anything.
	nextCollection atomic.Int64

	mu      sync.Mutex
	workers map[*Worker]struct{}
	health  health
}

// New returns a runtime with no workers yet.
func New(opts Options) *Runtime {
	rt := &Runtime{opts: opts, modules: map[string]Module{}, epoch: time.Now(), workers: map[*Worker]struct{}{}}
	for _, module := range opts.Modules {
		rt.modules[module.Name] = module
	}
	return rt
}

// OwnProcess is for a runtime whose one worker is the whole process, which os.exit then ends
// by calling exit. Call it before any Lua runs.
func (rt *Runtime) OwnProcess(exit func(status int), limits Limits) {
	rt.opts.Exit, rt.opts.Limits = exit, limits
}

// now is a monotonic clock that is never 0 and fits in an atomic word.
func (rt *Runtime) now() time.Duration { return time.Since(rt.epoch) + 1 }

// LogPrefix returns Options.LogPrefix.
func (w *Worker) LogPrefix() string { return w.rt.opts.LogPrefix }
