package ngxapi

import (
	"maps"
	"slices"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/luart/offload"
	"gateway/internal/shdict"
	"gateway/internal/sys/errlog"
)

// A Session is what a protocol's handlers run for, such as an HTTP request.
type Session interface {
	// CurrentBlock returns the block in force.
	CurrentBlock() *config.Scope
	// Connection returns the client's connection.
	Connection() *inbound.Connection
	// NotifyEnd has Env.End called when the session ends.
	NotifyEnd()
	// Continues reports whether it may use the sockets that an earlier session
	// opened, as a request does after an internal redirect.
	Continues(earlier Session) bool
	// IsSubrequest reports whether it is part of another session.
	IsSubrequest() bool
	// TimerContext ends the log lines of the timers that it sets.
	TimerContext() string
	// InheritedCtx returns the table that a new ngx.ctx falls back on, or nil.
	InheritedCtx() *lua.LTable
	// CallTrace returns what follows its Redis and HTTP calls, or nil.
	CallTrace() CallTrace
}

// Env is the Host of every task: its surroundings, as bindings need them. All the
// handlers of a session share one, and each run of a timer has its own.
type Env struct {
	// Session is nil in timers, in the init, exit and ssl phases, and under `gateway run`.
	Session Session
	// Block is the scope in force when there is no session.
	Block *config.Scope
	// Ctx is ngx.ctx, or nil until it is used.
	Ctx *lua.LTable
	// Lasting is set if tasks share the Env without a session, as a handshake's do.
	Lasting bool

	strings  *StringCache
	ctxRoot  luart.Root
	worker   *luart.Worker
	cleanups []luart.Cleanup
	// collecting is set once the garbage collector may close sockets too, from its own goroutine.
	collecting bool
}

// EnvOf returns the surroundings of the task that runs on L.
func EnvOf(L *lua.LState) *Env { return luart.TaskOf(L).Host.(*Env) }

// Scope returns the block in force. It is never nil: `gateway run` has a
// configuration too, made of defaults.
func (e *Env) Scope() *config.Scope {
	if e.Session != nil {
		return e.Session.CurrentBlock()
	}
	return e.Block
}

// Config returns what bindings share in the configuration.
func (e *Env) Config() *Config { return ConfigIn(e.Scope().Config, e.Scope().Protocol) }

// VisitValues implements luart.Holder.
func (e *Env) VisitValues(visit func(lua.LValue)) {
	if e.Ctx != nil {
		visit(e.Ctx)
	}
}

// useCtx makes ctx the table of ngx.ctx. That of a session or a handshake is still
// in use when the task ends, so it is rooted until Release.
func (e *Env) useCtx(L *lua.LState, ctx *lua.LTable) {
	e.Ctx = ctx
	if e.Session != nil || e.Lasting {
		e.ctxRoot.Set(L, ctx)
	}
}

// Release lets go of ngx.ctx when the last task is over. It reports whether
// e may be Reset, since no socket refers to it.
func (e *Env) Release() bool {
	e.ctxRoot.Release()
	return len(e.cleanups) == 0
}

// OnEnd has c called, under the worker's lock, when the session ends, or without
// one when t does. As in nginx, a socket opened in one phase lives on in the next.
func (e *Env) OnEnd(t *luart.Task, c luart.Cleanup) {
	if e.worker == nil {
		e.worker = t.Worker()
		if e.Session != nil {
			e.Session.NotifyEnd()
		} else {
			t.OnEnd((*envEnd)(e))
		}
	}
	e.cleanups = append(e.cleanups, c)
}

// Forget undoes OnEnd, so that a long task does not collect what it has closed.
func (e *Env) Forget(c luart.Cleanup) {
	if i := slices.Index(e.cleanups, c); i >= 0 {
		e.cleanups = slices.Delete(e.cleanups, i, i+1)
	}
}

// Reset empties e for another session.
func (e *Env) Reset() { *e = Env{cleanups: e.cleanups} }

// End runs what OnEnd was given. The caller does not hold the worker's lock.
func (e *Env) End() {
	if e.collecting || len(e.cleanups) > 0 {
		e.worker.Locked((*envEnd)(e).TaskEnded)
	}
	e.worker = nil
}

type envEnd Env

// TaskEnded implements luart.Cleanup.
func (e *envEnd) TaskEnded() {
	for len(e.cleanups) > 0 {
		last := len(e.cleanups) - 1
		cleanup := e.cleanups[last]
		e.cleanups = slices.Delete(e.cleanups, last, last+1)
		cleanup.TaskEnded()
	}
	e.worker = nil
}

// Config is what bindings need from the http or the stream block. modules/lua fills it in
// before any Lua runs. Settings that vary by block go under httpcore.Settings keys.
type Config struct {
	// Dicts are the shared dictionaries, by name.
	Dicts map[string]*shdict.Dict
	// MemoryLimit is lua_memory_limit, or 0.
	MemoryLimit int64
	// Pids has ngx.worker.pid() of each worker.
	Pids []atomic.Int64
	// SupervisorPid is 0 in a process that has no supervisor.
	SupervisorPid int
	// Quit ends the process. It is set only under master_process off.
	Quit func()
	// Standalone is set under `gateway run`, where output goes to Worker.Stdout.
	Standalone bool
	// Master is master_process, and Agent is set once a script asks for the privileged agent.
	Master, Agent bool
	// ThreadPools and ThreadVMs are thread_pool and lua_worker_thread_vm_pool_size.
	ThreadPools map[string]*offload.Pool
	ThreadVMs   int
	// CapturedLog is lua_capture_error_log's buffer, or nil.
	CapturedLog *errlog.Ring

	logNumbers atomic.Uint64
}

// NextLogNumber returns the "*N" of log lines for a call that has no connection.
func (c *Config) NextLogNumber() uint64 { return c.logNumbers.Add(1) }

var httpConfigs, streamConfigs = config.NewState[Config](), config.NewState[Config]()

// ConfigOf returns the Config of the http block, which also has the thread pools.
func ConfigOf(c *config.Config) *Config { return httpConfigs.Of(c) }

// ConfigIn returns the Config of one protocol. Each has its own VMs and dictionaries.
func ConfigIn(c *config.Config, protocol nginxconf.Context) *Config {
	if protocol == nginxconf.Stream {
		return streamConfigs.Of(c)
	}
	return httpConfigs.Of(c)
}

// Dicts returns every dictionary of a configuration. The names of stream's start with "stream/".
func Dicts(c *config.Config) map[string]*shdict.Dict {
	all := map[string]*shdict.Dict{}
	maps.Copy(all, ConfigOf(c).Dicts)
	for name, dict := range streamConfigs.Of(c).Dicts {
		all["stream/"+name] = dict
	}
	return all
}

// inStream reports whether the VM is the stream block's.
func (e *Env) inStream() bool { return e.Scope().Protocol == nginxconf.Stream }
