package lua

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	glua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/modules/process"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/errlog"
	bundled "gateway/lua"
)

// How long a fast stop waits for exit_worker_by_lua, which is about what nginx
// allows before it kills a worker, and for a worker that has none.
const (
	exitGrace  = 1500 * time.Millisecond
	closeGrace = 50 * time.Millisecond
)

// machine is the Lua of one protocol in one configuration. If that has no handler, it has no workers.
type machine struct {
	config *config.Config
	// block is the http or the stream block, and api what its bindings share.
	block    *config.Scope
	api      *ngxapi.Config
	settings *vmSettings
	handlers []*handler
	runtime  *luart.Runtime
	// template is the VM that ran init_by_lua, from which each worker is copied.
	template *luart.Worker
	// workers has those that serve requests, then any privileged agent.
	workers []place
	serving uint64
	// transient holds the VMs of lua_code_cache off that are still in use.
	transient    transientSet
	stopWatchdog func()
	started      bool

	// replacing guards draining, and the change of a worker.
	replacing sync.Mutex
	draining  bool
	// ending is closed when a drain or a close begins, and closed at the close.
	ending, closed chan struct{}
}

var httpMachines, streamMachines = config.NewState[machine](), config.NewState[machine]()

// machineOf returns the machine of a block's protocol.
func machineOf(s *config.Scope) *machine {
	if s.Protocol == nginxconf.Stream {
		return streamMachines.Of(s.Config)
	}
	return httpMachines.Of(s.Config)
}

// running returns the machines of a configuration that have workers, HTTP's first.
func running(c *config.Config) []*machine {
	return slices.DeleteFunc([]*machine{httpMachines.Of(c), streamMachines.Of(c)}, func(m *machine) bool { return m.runtime == nil })
}

func finish(l *config.Loader, protocol nginxconf.Context, rows func() []ngxapi.Row) error {
	block := l.Config.Block(protocol)
	if block == nil {
		return nil
	}
	m := machineOf(block)
	if len(m.handlers) == 0 {
		return nil
	}
	if l.Config.Test {
		return m.check(l, luart.New(m.options(block, rows())))
	}
	opts := m.options(block, rows())
	// A non-nil list, even an empty one, is what switches the filter on.
	opts.Environ = append([]string{}, process.Of(l.Config).Environ()...)
	opts.WorkerExit = m.workerExited
	m.runtime, m.ending, m.closed = luart.New(opts), make(chan struct{}), make(chan struct{})
	l.Config.AddHooks(config.Hooks{Init: m.init, Start: m.start, Drain: m.drain, Wait: m.wait, Close: m.close})
	return nil
}

func (m *machine) options(block *config.Scope, rows []ngxapi.Row) luart.Options {
	s := vmKey.Of(block)
	m.config, m.block, m.settings, m.api = block.Config, block, s, ngxapi.ConfigIn(block.Config, block.Protocol)
	return luart.Options{
		Log: block.Log, LogPrefix: logPrefix(block), Path: s.path, CPath: s.cpath, Limits: s.limits, Tier: s.tier,
		MaxPendingTimers: s.maxPending, MaxRunningTimers: s.maxRunning,
		Modules: append(ngxapi.Modules(rows), ngxapi.GoModules(m.config)...), Bundled: bundled.Libraries(),
		NewHost: func() luart.Holder { return &ngxapi.Env{Block: block} },
		Open:    func(L *glua.LState) { ngxapi.Install(L, block, rows) },
	}
}

// logPrefix starts the lines that stream-lua-nginx-module marks as its own.
func logPrefix(s *config.Scope) string {
	if s.Protocol == nginxconf.Stream {
		return "stream "
	}
	return ""
}

// Standalone returns the one worker of `gateway run`, for a configuration that has
// an http block and no handlers. exit is told of os.exit.
func Standalone(c *config.Config, exit func(status int)) *luart.Worker {
	api := ngxapi.ConfigOf(c)
	api.Standalone, api.Pids = true, make([]atomic.Int64, 1)
	api.Pids[0].Store(int64(os.Getpid()))
	opts := httpMachines.Of(c).options(c.Block(nginxconf.HTTP), Rows())
	opts.Standalone, opts.Exit = true, exit
	return luart.New(opts).NewWorker(0, os.Getpid())
}

// Snapshot describes a started configuration's workers, timers and stuck
// handlers. It is empty for one without Lua, and never waits for a worker.
// The workers of the stream block are numbered after those of http.
func Snapshot(c *config.Config) (all luart.Snapshot) {
	for _, m := range running(c) {
		all.Add(m.runtime.Snapshot())
	}
	return all
}

// Pin is luart.Runtime.Pin for a configuration that has not started.
func Pin(c *config.Config, files luart.Pinned) {
	for _, m := range running(c) {
		m.runtime.Pin(files)
	}
}

// Runtimes returns those of a loaded configuration's protocols that have Lua.
func Runtimes(c *config.Config) (all []*luart.Runtime) {
	for _, m := range running(c) {
		all = append(all, m.runtime)
	}
	return all
}

// Chunks returns the code of a loaded configuration's handlers, except files whose path has variables.
func Chunks(c *config.Config) (all []*luart.Chunk) {
	for _, m := range running(c) {
		for _, h := range m.handlers {
			if h.chunk != nil {
				all = append(all, h.chunk)
			}
		}
	}
	return all
}

// phaseSource ends the log lines of a phase that has no request.
type phaseSource struct {
	phase  *luart.Phase
	number uint64
}

// LogNumber implements errlog.Source.
func (p phaseSource) LogNumber() uint64 { return p.number }

// AppendLogContext implements errlog.Source.
func (p phaseSource) AppendLogContext(line []byte) []byte {
	return append(append(line, ", context: "...), p.phase.Context...)
}

func (m *machine) call(phase *luart.Phase, chunk *luart.Chunk) *luart.Call {
	call := &luart.Call{Phase: phase, Chunk: chunk, Log: m.block.Log, Host: &ngxapi.Env{Block: m.block}}
	if phase == luart.InitWorker { // nginx gives the lines of init and exit_worker no context
		call.Source = phaseSource{phase, m.api.NextLogNumber()}
	}
	return call
}

func (m *machine) init() error {
	settings := process.Of(m.config)
	api := m.api
	api.Master, m.serving = settings.Master, uint64(settings.WorkerCount())
	api.Pids = make([]atomic.Int64, m.serving)
	m.stopWatchdog = m.runtime.Watch()
	m.template = m.runtime.NewWorker(-1, cmp.Or(api.SupervisorPid, os.Getpid()))
	if h := m.settings.init; h != nil {
		call := m.call(luart.Init, h.chunk)
		call.Quiet = true
		if result := m.template.Run(call); result.Err != nil {
			// The log of the load reaches the console too.
			m.config.Log.Log(errlog.Error, nil, h.chunk.Directive(luart.Init)+" error: "+result.Err.Error())
			return &nginxconf.Error{Pos: h.pos, Message: "the initial Lua code failed"}
		}
	}
	m.fork(api)
	m.template.Close()
	return nil
}

func (m *machine) fork(api *ngxapi.Config) {
	count, newPid := len(api.Pids), func() (int, func()) { return os.Getpid(), func() {} }
	if api.Master {
		if api.Agent {
			count++
		}
		newPid = pidMaker(count)
	}
	m.workers = make([]place, count)
	for i := range m.workers {
		pid, release := newPid()
		id := ngxapi.AgentID
		if i < len(api.Pids) {
			id = i
			api.Pids[i].Store(int64(pid))
		}
		m.workers[i].Store(newWorker(m.template.Fork(id, pid), release))
	}
}

// each runs fn for all workers at once, and closes the channel when all are done.
func (m *machine) each(fn func(*worker)) <-chan struct{} {
	var group sync.WaitGroup
	for _, w := range m.current() {
		group.Go(func() { fn(w) })
	}
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	return done
}

func (m *machine) start() {
	m.started = true
	if h := m.settings.initWorker; h != nil {
		<-m.each(func(w *worker) { w.Run(m.call(luart.InitWorker, h.chunk)) })
	}
}

func (m *machine) drain() {
	m.stopReplacing()
	for _, w := range m.current() {
		w.Timers().Shutdown()
		w.releasePid() // or each reload with a long request would cost a thread for each worker
	}
	m.transient.drain()
}

func (m *machine) wait(ctx context.Context) {
	select {
	case <-m.each(func(w *worker) {
		<-w.Timers().Idle()
		m.transient.wait()
		m.exit(w)
	}):
	case <-ctx.Done():
	}
}

func (m *machine) exit(w *worker) {
	w.exited.Do(func() {
		if h := m.settings.exitWorker; h != nil && m.started {
			w.Run(m.call(luart.ExitWorker, h.chunk))
		}
	})
}

func (m *machine) releaseDicts() {
	for _, dict := range m.api.Dicts {
		dict.Release()
	}
}

// close does not wait long for a stuck worker. The watchdog stays until that is
// free, so that lua_busy_limit can still end it after a reload.
func (m *machine) close() {
	if m.stopWatchdog == nil {
		m.releaseDicts()
		return
	}
	m.stopReplacing()
	close(m.closed)
	if len(m.workers) == 0 {
		m.template.Close()
	}
	m.transient.stop()
	closed := m.each(func(w *worker) {
		m.exit(w)
		w.Close()
		w.releasePid()
	})
	go func() {
		<-closed
		m.stopWatchdog()
		m.releaseDicts()
	}()
	grace := closeGrace
	if m.settings.exitWorker != nil {
		grace = exitGrace
	}
	select {
	case <-closed:
	case <-time.After(grace):
	}
}

func (m *machine) pid(conn *httpcore.Connection) int {
	if len(m.workers) == 0 {
		return os.Getpid()
	}
	return m.placeOf(conn).Load().Pid
}

// workerFor returns the worker that runs r's handlers.
func workerFor(r *httpcore.Request) *luart.Worker {
	m := httpMachines.Of(r.Scope.Config)
	if vmKey.Of(r.Block()).codeCache {
		return m.workerOf(r.Conn)
	}
	return m.transientFor(r)
}
