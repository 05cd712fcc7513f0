package app

import (
	"maps"
	"net/netip"
	"os"
	"slices"

	"gateway/internal/app/supervisor"
	"gateway/internal/config"
	"gateway/internal/luart"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/process"
	"gateway/internal/ngx/api"
	"gateway/internal/shdict"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Survey loads the configuration through host, and starts nothing. It is how a
// supervisor learns what its child may ask for.
func Survey(opts Options, host hostio.Host) (supervisor.Settings, error) {
	opts.Host = host
	a := New(opts)
	a.opts.Names.AtLoad = a.names.lookUp
	// Whatever is wrong, the child finds it too, and reports it.
	_, c, err := a.load(host, &report{app: a}, false)
	if err != nil {
		return supervisor.Settings{}, err
	}
	defer c.Close()
	return a.describe(c), nil
}

// describe lists all that a supervisor holds for a configuration, other than the
// files and folders that its load asked the Host for.
func (a *App) describe(c *config.Config) supervisor.Settings {
	main := process.Of(c)
	s := supervisor.Settings{
		PidFile: c.Path(main.PidFile), Status: main.Status, Workers: main.WorkerCount(), ShutdownDelay: main.ShutdownDelay,
		Dicts: map[string]int64{}, Addresses: a.names.answers, Sockets: ListenSpecs(c),
	}
	for name, dict := range dictsOf(c) {
		s.Dicts[name] = dict.Capacity()
	}
	for _, target := range c.Main.Log.Targets() {
		switch sink := target.Sink.(type) {
		case *errlog.File:
			s.ErrorLogs = append(s.ErrorLogs, supervisor.LogTarget{Path: sink.Path, Level: target.Level, JSON: target.JSON})
		case *errlog.Syslog:
			s.ErrorLogs = append(s.ErrorLogs, supervisor.LogTarget{Syslog: sink.Parameters, Level: target.Level, JSON: target.JSON})
		}
	}
	return s
}

func dictsOf(c *config.Config) map[string]*shdict.Dict {
	if c == nil {
		return nil
	}
	return ngxapi.Dicts(c)
}

// loadNames has the answers of one load's lookups, so that the same configuration
// loads again while DNS is down.
type loadNames struct{ answers map[string][]netip.Addr }

func (n *loadNames) lookUp(name string, ask func(string) ([]netip.Addr, error)) ([]netip.Addr, error) {
	if _, known := n.answers[name]; !known {
		addrs, err := ask(name)
		if err != nil {
			return nil, err
		}
		if n.answers == nil {
			n.answers = map[string][]netip.Addr{}
		}
		n.answers[name] = addrs
	}
	return slices.Clone(n.answers[name]), nil
}

// supervisedLoad is a supervisor's part in one load. Without a supervisor it is nil, and does nothing.
type supervisedLoad struct {
	supervisor.Load
	app  *App
	link *supervisor.Link
}

func (a *App) beginLoad() (*supervisedLoad, error) {
	if a.opts.Link == nil {
		return nil, nil
	}
	load, err := a.opts.Link.Begin()
	if err != nil {
		return nil, err
	}
	a.names.answers = load.Addresses
	return &supervisedLoad{load, a, a.opts.Link}, nil
}

// beforeInit has init_by_lua meet what it met the first time, if this is the second:
// the same user, the same code, and dictionaries that are empty unless an earlier
// configuration left them. What it writes to them then is dropped.
func (l *supervisedLoad) beforeInit(c *config.Config) error {
	if l == nil {
		return nil
	}
	if err := l.link.Describe(l.app.describe(c)); err != nil {
		return err
	}
	keeper := &luart.Keeper{Earlier: l.Code, Keep: func(path string, source []byte) { l.link.Keep(l.ID, path, source) }}
	if l.Sealed {
		keeper.ForInit = luart.Pinned{}
		maps.Copy(keeper.ForInit, l.RootCode)
	}
	lua.Supervise(c, l.link.Pid, keeper)
	if l.AsUser {
		if err := l.app.owned.apply(c); err != nil {
			return err
		}
	}
	l.attachDicts(c, func(d *shdict.Dict, memory *os.File, carried bool) error {
		switch {
		case !l.Again:
			return d.Attach(memory)
		case carried && lua.HasInit(c):
			return d.AttachCopy(memory)
		}
		return nil
	})
	return nil
}

// attachDicts offers each dictionary that is new to this process its memory. One
// that cannot have it still works.
func (l *supervisedLoad) attachDicts(c *config.Config, attach func(d *shdict.Dict, memory *os.File, carried bool) error) {
	inUse := dictsOf(l.app.Config())
	for name, dict := range dictsOf(c) {
		if inUse[name] == dict {
			continue
		}
		memory, carried, err := l.link.Dict(name)
		if err == nil {
			err = attach(dict, memory, carried)
			_ = memory.Close() // The mapping stays.
		}
		if err != nil {
			c.Main.Log.Logf(errlog.Alert, `lua_shared_dict "%s" will not outlive a crash: %v`, name, err)
		}
	}
}

func (l *supervisedLoad) commit(c *config.Config) error {
	if l == nil {
		return nil
	}
	if l.Again {
		l.attachDicts(c, func(d *shdict.Dict, memory *os.File, _ bool) error { return d.Attach(memory) })
	}
	return l.link.Commit()
}

func (l *supervisedLoad) abort() {
	if l != nil {
		l.link.Abort()
	}
}

func (l *supervisedLoad) retire() {
	if l != nil {
		l.link.Retire(l.ID)
	}
}
