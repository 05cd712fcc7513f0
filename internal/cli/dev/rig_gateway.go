package dev

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"gateway/internal/app"
	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/resolver"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
	"gateway/internal/timer/clock"
)

// instance is one start of a gateway on a Rig.
type instance struct {
	localHost
	*app.App
	rig *Rig
	// folder has its caches and Unix sockets.
	folder string
	// bound are the sockets whose ports the system has chosen, until the gateway takes them.
	bound map[string]*os.File
	// stopped keeps what is slow to end out of the next test.
	stopped atomic.Bool
	console Log
}

func (r *Rig) newInstance(adjust func(*instance, *nginxconf.Tree), prepare func(*instance, *config.Config) error) (*instance, error) {
	s := r.session
	folder, err := os.MkdirTemp(s.scratch, "")
	if err != nil {
		return nil, err
	}
	g := &instance{localHost: localHost{session: s}, rig: r, folder: folder, bound: map[string]*os.File{}}
	g.App = app.New(app.Options{
		Prefix: s.opts.Prefix, ConfFile: s.opts.ConfFile, Embedded: true, Host: g, MapPath: s.mapInclude,
		Console: &g.console, Sink: func(string) (errlog.Sink, error) { return g, nil },
		Adjust:  func(tree *nginxconf.Tree) error { adjust(g, tree); return nil },
		Prepare: func(cfg *config.Config) error { return prepare(g, cfg) },
		Names: &resolver.Env{
			Servers: []netip.AddrPort{s.stage.dns.addr}, Redirect: g.redirect, AtLoad: r.lookUpAtLoad, Fallback: true,
			Now: clock.Now, HostsFile: os.DevNull, ResolvConf: os.DevNull,
		},
	})
	if err := g.Start(); err != nil {
		g.close()
		return nil, g.explain(err)
	}
	return g, nil
}

// explain prefers what the console was told, which includes the error of init_by_lua.
func (g *instance) explain(err error) error {
	defer g.console.clear()
	return errors.New(cmp.Or(strings.Join(g.console.Lines(), "\n"), err.Error()))
}

func (g *instance) close() {
	g.Stop()
	g.stopped.Store(true)
	for _, file := range g.bound {
		_ = file.Close()
	}
	_ = os.RemoveAll(g.folder) // The rig's folder goes later in any case.
}

// WriteLog implements errlog.Sink.
func (g *instance) WriteLog(_ errlog.Level, line []byte) {
	if !g.stopped.Load() && !startedLine.Match(line) {
		_, _ = g.rig.Log.Write(line) // It cannot fail.
	}
}

func (g *instance) redirect(addr netip.AddrPort) netip.AddrPort {
	if g.stopped.Load() {
		return refusing
	}
	return g.rig.route(addr)
}

// Listen implements hostio.Host.
func (g *instance) Listen(spec hostio.ListenSpec) (*os.File, error) {
	if file := g.bound[spec.Key()]; file != nil {
		delete(g.bound, spec.Key())
		return file, nil
	}
	return g.Direct.Listen(spec)
}

// StartShell starts the configuration without its servers and handlers, which leaves the
// surroundings of a spec's own code: variables, module paths, dictionaries and the resolver.
func (r *Rig) StartShell() (cfg *config.Config, stop func(), err error) {
	g, err := r.newInstance(func(g *instance, tree *nginxconf.Tree) {
		r.session.localize(tree)
		r.findScripts(tree)
		// An assertion that fails in a timer or a light thread is found in the log.
		if level := r.session.opts.LogLevel; level != nil {
			find(tree.Nodes, "error_log").Args = []string{"stderr", max(*level, errlog.Error).String()}
		}
		http := cmp.Or(find(tree.Nodes, "http"), &nginxconf.Node{Name: "http", HasBlock: true})
		http.Block = slices.DeleteFunc(http.Block, func(n *nginxconf.Node) bool {
			return !strings.HasPrefix(n.Name, "lua_") && !strings.HasPrefix(n.Name, "resolver") && n.Name != "client_body_temp_path" ||
				slices.Contains([]string{"lua_busy_limit", "lua_stall_warn", "lua_wait_warn", "lua_code_cache"}, n.Name)
		})
		add(&http.Block, "lua_stall_warn", "off")
		add(&http.Block, "lua_wait_warn", "off")
		g.limitBusy(http)
		tree.Nodes = append(slices.DeleteFunc(tree.Nodes, func(n *nginxconf.Node) bool {
			return !slices.Contains([]string{"env", "error_log", "events", "status_listen", "thread_pool"}, n.Name)
		}), http)
	}, func(*instance, *config.Config) error { return nil })
	if err != nil {
		return nil, nil, err
	}
	return g.Config(), g.close, nil
}

func (g *instance) limitBusy(block *nginxconf.Node) {
	addMissing(&block.Block, "lua_busy_limit", strconv.FormatInt(g.rig.busyLimit.Milliseconds(), 10)+"ms")
}

// Start starts the gateway, unless it runs. prepare sees each configuration before its Lua runs.
func (r *Rig) Start(prepare func(*config.Config)) (err error) {
	if r.gateway != nil {
		return nil
	}
	r.setListeners(nil)
	r.gateway, err = r.newInstance((*instance).adjust, func(g *instance, cfg *config.Config) error {
		prepare(cfg)
		return g.placeListeners(cfg)
	})
	return err
}

// Inspect shows the whole configuration to see, if it loads, and runs none of it.
func (r *Rig) Inspect(see func(*config.Config)) {
	_, _ = r.newInstance((*instance).adjust, func(_ *instance, cfg *config.Config) error { // It always fails.
		see(cfg)
		return errors.New("only inspected")
	})
}

// Config returns the running gateway's configuration, or nil.
func (r *Rig) Config() *config.Config {
	if r.gateway == nil {
		return nil
	}
	return r.gateway.Config()
}

// Reload reloads the running gateway.
func (r *Rig) Reload() error {
	if err := r.gateway.Reload(); err != nil {
		return r.gateway.explain(err)
	}
	return nil
}

// Stop stops the gateway, if it runs.
func (r *Rig) Stop() {
	if r.gateway != nil {
		r.gateway.close()
		r.gateway = nil
	}
}

// adjust also moves what a running `gateway dev`, or the last test, may have on disk.
func (g *instance) adjust(tree *nginxconf.Tree) {
	g.session.localize(tree)
	sockets := map[string]string{}
	nginxconf.Walk(tree.Nodes, func(n *nginxconf.Node) {
		switch {
		case n.HasBlock && (n.Name == "http" || n.Name == "stream"):
			g.limitBusy(n)
		case len(n.Args) == 0:
		case n.Name == "listen" && strings.HasPrefix(n.Args[0], "unix:") && sockets[n.Args[0]] == "":
			sockets[n.Args[0]] = "unix:" + filepath.Join(g.folder, strconv.Itoa(len(sockets))+".sock")
		case strings.HasSuffix(n.Name, "_cache_path"):
			n.Args[0] = filepath.Join(g.folder, strings.ReplaceAll(n.Args[0], "/", "_"))
		}
	})
	g.rig.setSockets(sockets)
	nginxconf.Walk(tree.Nodes, func(n *nginxconf.Node) {
		for from, to := range sockets {
			for i, arg := range n.Args {
				if before, after, found := strings.Cut(arg, from); found && (after == "" || after[0] == ':') {
					n.Args[i] = before + to + after
				}
			}
		}
	})
}

func (g *instance) placeListeners(cfg *config.Config) error {
	http, streams := httpcore.ServiceOf(cfg), streamcore.ServiceOf(cfg)
	http.Sockets, streams.Sockets = separate(http.Sockets), separate(streams.Sockets)
	var placed []Listener
	err := errors.Join(bindAll(g, http.Sockets, true, &placed), bindAll(g, streams.Sockets, false, &placed))
	g.rig.setListeners(placed)
	return err
}

// bindAll gives each socket a port of loopback. On a reload that is the one that it has.
func bindAll[V inbound.Virtual](g *instance, sockets []*inbound.Socket[V], isHTTP bool, placed *[]Listener) error {
	running := g.rig.Listeners()
	for _, socket := range sockets {
		spec := &socket.Spec
		if spec.Path != "" {
			continue
		}
		l := Listener{Asked: spec.Addr, Datagram: spec.Datagram, HTTP: isHTTP, TLS: socket.TLS}
		spec.Addr, spec.ReusePort, spec.Transparent, spec.DualStack = netip.AddrPortFrom(loopback, 0), false, false, false
		if i := slices.IndexFunc(running, func(old Listener) bool { return old.Asked == l.Asked && old.Datagram == l.Datagram }); i >= 0 {
			spec.Addr = running[i].Addr
		} else if err := g.bind(spec); err != nil {
			return err
		}
		l.Addr = spec.Addr
		*placed = append(*placed, l)
	}
	return nil
}

func (g *instance) bind(spec *hostio.ListenSpec) error {
	file, err := g.Direct.Listen(*spec)
	if err != nil {
		return err
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	var chosen hostio.ListenSpec
	_ = raw.Control(func(fd uintptr) { chosen, err = hostio.SpecOf(int(fd)) }) // The file is open.
	spec.Addr = chosen.Addr
	g.bound[spec.Key()] = file
	return err
}
