// Package app owns the list of modules and the life of the process: start,
// reload and shutdown, as one state machine. It reads no command line and
// installs no signal handler, so that `gateway dev` can embed it.
package app

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/app/status"
	"gateway/internal/app/supervisor"
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/modules/gopass"
	"gateway/internal/modules/process"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/gcpace"
	"gateway/internal/sys/hostio"
	"gateway/internal/sys/version"
)

// Options says what to run. Only Prefix and ConfFile are needed.
type Options struct {
	// Prefix is an absolute folder ending in a slash, and ConfFile an absolute path.
	Prefix, ConfFile string
	// Globals and ErrorLog are -g and -e.
	Globals, ErrorLog string
	// Console takes what goes wrong before the gateway runs. The default is standard error.
	Console io.Writer
	// Quiet keeps notices off the console under Test.
	Quiet bool

	// Embedded leaves the process as it is: no pid file, change of user or
	// folder, or redirection of standard error.
	Embedded bool
	// Host replaces direct access to sockets and files.
	Host hostio.Host
	// Link is set in a supervisor's child, and is then the Host.
	Link *supervisor.Link
	// Names replaces the default surroundings of the resolvers.
	Names *resolver.Env
	// MapPath redirects absolute includes.
	MapPath func(path string) string
	// Adjust may change each parsed tree before it is applied.
	Adjust func(*nginxconf.Tree) error
	// Sink is offered each log target, and returns nil to leave it to the usual rules.
	Sink func(target string) (errlog.Sink, error)
	// Prepare sees each loaded configuration before it starts, and may refuse it.
	Prepare func(*config.Config) error
	// Mounting is set when another program's server brings the requests.
	Mounting config.Mounting
	// Extension is what that program adds to the configuration.
	Extension gopass.Extension
	// Dev adds requests and actions to the status page.
	Dev status.Dev
}

// State is where the process is in its life. Only Paused goes back.
type State int32

// The states.
const (
	Starting State = iota
	Running
	// Paused is after WINCH: it accepts nothing, and stops once it is idle unless it is resumed.
	Paused
	// Leaving is the shutdown delay: no longer ready, but still serving.
	Leaving
	Draining
	Stopped
)

// App is one gateway. Its methods may be called from any goroutine.
type App struct {
	opts    Options
	host    hostio.Host
	server  servers
	stats   config.Stats
	owned   ownedProcess
	monitor *status.Monitor
	names   loadNames

	// changing is held through a start, a reload, a reopening and the start of a
	// drain. Those run Lua and may take any time, so Stop does without it.
	changing sync.Mutex
	state    atomic.Int32
	current  atomic.Pointer[generation]
	// endPause, guarded by changing, ends the wait that Pause began.
	endPause context.CancelFunc

	liveMu sync.Mutex
	live   []*generation // the current one, and those still draining
	status *status.Listener

	// cut ends when nothing more is to be waited for.
	cut     context.Context
	cutNow  context.CancelFunc
	stopped sync.Once
	done    chan struct{}
}

// New returns a gateway that has not read its configuration yet.
func New(opts Options) *App {
	if opts.Console == nil {
		opts.Console = os.Stderr
	}
	if opts.Link != nil {
		opts.Host = opts.Link
	}
	if opts.Host == nil {
		opts.Host = hostio.Direct{}
	}
	if opts.Names == nil {
		opts.Names = new(resolver.Env)
	}
	a := &App{opts: opts, host: opts.Host, done: make(chan struct{})}
	a.owned = ownedProcess{link: opts.Link, privileged: os.Geteuid() == 0}
	a.server, a.monitor = newServers(a.host), status.New(a)
	a.monitor.Dev = opts.Dev
	if opts.Link != nil {
		a.monitor.Restarts, opts.Names.AtLoad = opts.Link.Restarts, a.names.lookUp
	}
	a.cut, a.cutNow = context.WithCancel(context.Background())
	return a
}

// State returns where the gateway is in its life.
func (a *App) State() State { return State(a.state.Load()) }

// Unready says why the gateway takes no new traffic, or returns "".
func (a *App) Unready() string {
	switch a.State() {
	case Starting:
		return "starting"
	case Running:
		return ""
	}
	return "shutting down"
}

func (a *App) move(from, to State) bool { return a.state.CompareAndSwap(int32(from), int32(to)) }

// Config returns the configuration that takes new requests, or nil before the start.
func (a *App) Config() *config.Config {
	if g := a.current.Load(); g != nil {
		return g.config
	}
	return nil
}

// Log returns the main error log, which discards everything before the start.
func (a *App) Log() *errlog.Logger {
	if c := a.Config(); c != nil {
		return c.Main.Log
	}
	return nil
}

// Done is closed when the gateway has stopped.
func (a *App) Done() <-chan struct{} { return a.done }

// Start loads the configuration and returns once it serves. An error has already
// been written to the console and the log, and leaves the gateway stopped.
func (a *App) Start() error {
	a.changing.Lock()
	defer a.changing.Unlock()
	if err := a.install(); err != nil {
		a.Stop()
		return err
	}
	a.move(Starting, Running)
	a.Log().Logf(errlog.Notice, "gateway %s started", version.String())
	return nil
}

// Reload replaces the configuration without dropping a request. On an error,
// which has already been logged, the old one goes on serving.
func (a *App) Reload() error {
	a.changing.Lock()
	defer a.changing.Unlock()
	if a.State() != Running {
		return errors.New("the gateway is not running")
	}
	err := a.install()
	a.monitor.Reloaded(err)
	if err != nil {
		a.Log().Logf(errlog.Notice, "the old configuration stays in force")
		return err
	}
	a.Log().Logf(errlog.Notice, "configuration reloaded")
	return nil
}

// install makes the configuration on disk the current one. All that can fail
// comes before the old one is touched.
func (a *App) install() (err error) {
	old, report := a.current.Load(), a.newReport(errlog.Warn)
	g := &generation{closed: make(chan struct{})}
	began := time.Now()
	defer func() { a.monitor.Loaded(began, err) }()
	defer func() {
		if err != nil {
			report.fail(err)
			g.abandon()
			g.load.abort()
			gcpace.CollectSoon()
		}
	}()
	g.load, err = a.beginLoad()
	if err != nil {
		return err
	}
	_, g.config, err = a.load(a.host, report, false)
	if err != nil {
		return err
	}
	report.settle(g.config.Main.Log)
	if a.opts.Prepare != nil {
		if err := a.opts.Prepare(g.config); err != nil {
			return err
		}
	}
	if err := g.load.beforeInit(g.config); err != nil {
		return err
	}
	if err := g.config.Init(); err != nil {
		return err
	}
	g.front, err = a.server.Open(g.config)
	if err != nil {
		return err
	}
	if err := a.openStatus(g); err != nil {
		return err
	}
	if !a.opts.Embedded {
		if err := a.owned.apply(g.config); err != nil {
			return err
		}
	}
	if err := g.load.commit(g.config); err != nil {
		return err
	}
	if !a.admit(g) {
		return errors.New("the gateway is stopping")
	}
	report.done()
	g.config.Start()
	g.front.Start()
	if old != nil {
		a.retire(old)
	}
	return nil
}

// openStatus opens the status listener that g asks for, unless it is open.
func (a *App) openStatus(g *generation) (err error) {
	spec := process.Of(g.config).Status
	if spec == nil {
		return nil
	}
	a.monitor.Watch(g.config)
	if a.status == nil || a.status.Spec != *spec {
		g.newStatus, err = a.monitor.Listen(a.host, *spec)
	}
	return err
}

// admit makes g the current generation, unless the gateway has stopped meanwhile.
func (a *App) admit(g *generation) bool {
	a.liveMu.Lock()
	defer a.liveMu.Unlock()
	if a.cut.Err() != nil {
		return false
	}
	a.live = append(a.live, g)
	a.current.Store(g)
	if g.newStatus != nil || process.Of(g.config).Status == nil {
		a.status.Close()
		a.status = g.newStatus
	}
	return true
}

func (a *App) generations() []*generation {
	a.liveMu.Lock()
	defer a.liveMu.Unlock()
	return slices.Clone(a.live)
}

// retire drains a generation in the background, and then forgets it.
func (a *App) retire(g *generation) {
	closed := func() {}
	if g != a.current.Load() {
		closed = a.monitor.Replaced(g.config)
	}
	g.drain()
	go func() {
		g.wait(a.cut)
		if g == a.current.Load() {
			g.config.Main.Log.Logf(errlog.Notice, "exiting")
		}
		g.close()
		closed()
		g.load.retire()
		a.liveMu.Lock()
		defer a.liveMu.Unlock()
		a.live = slices.DeleteFunc(a.live, func(other *generation) bool { return other == g })
		gcpace.CollectSoon()
	}()
}

// Reopen opens the log files again, for rotation. Those of a configuration that
// is still draining are reopened too.
func (a *App) Reopen() {
	a.changing.Lock()
	defer a.changing.Unlock()
	for _, g := range a.generations() {
		for _, err := range split(g.reopen()) {
			a.Log().Logf(errlog.Emerg, "%v", err)
		}
	}
	if !a.opts.Embedded {
		redirectStandardError(a.Config())
	}
	a.Log().Logf(errlog.Notice, "logs reopened")
}
