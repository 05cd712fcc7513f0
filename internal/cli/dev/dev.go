// Package dev is `gateway dev`: a gateway with its surroundings, which are Redis,
// DNS and a demo backend, in one process on loopback. It adjusts a configuration
// from outside, through app.Options and httpcore.Trace; no module knows that it exists.
package dev

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gateway/internal/app"
	"gateway/internal/cli/debugger"
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/process"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
)

// Options says what to run.
type Options struct {
	// Prefix and ConfFile are as in app.Options. With no ConfFile, the embedded
	// example runs in a temporary folder.
	Prefix, ConfFile string
	// Terminal takes every log.
	Terminal *os.File
	// AccessLog shows the configuration's own access logs too.
	AccessLog bool
	// LogLevel, unless nil, replaces the level of every error log.
	LogLevel *errlog.Level
	// DebugPort is where a debugger connects on loopback. 0 is nowhere.
	DebugPort uint16

	Paths PathMap
	// Bind replaces loopback for the listeners, if it is valid.
	Bind netip.Addr
	// Ports moves listeners, from the configuration's port to another.
	Ports map[uint16]uint16
	// Status is as in status_listen. If it is "", the configuration or the environment decides.
	Status string

	// Redis is the address of a real server to use, or "".
	Redis string
	// RedisPort is where other programs find the embedded Redis. 0 is DefaultRedisPort, or any if that is in use.
	RedisPort uint16
	// RedisNames lead to Redis, as RedisName does. They and the keys of Hosts are in lower case.
	RedisNames []string
	Hosts      map[string][]netip.Addr
	// Allowed are the real addresses that `gateway test` may reach, beside those of Hosts.
	Allowed []netio.Addr

	Seeds, EnvFiles []string
}

// Session is a gateway that has not started yet, in running surroundings.
type Session struct {
	Gateway *app.App

	// preferredRedisPort is 0 under `gateway test`.
	preferredRedisPort uint16

	opts     Options
	began    time.Time
	scratch  string // a folder that goes with the session
	terminal *terminal
	watcher  *watcher
	stage    *stage
	requests requestLog
	warnings warningFilter
	debugger *debugger.Server // nil without --debug
	// seeded has the commands that each seed file last had.
	seeded map[string][]command
	// variables are the names that the env files set.
	variables []string
	// latest is what the last load read, and serving what the running configuration did.
	latest, serving atomic.Pointer[sources]
	closers         []func()
}

// FindConfig returns the configuration in folder, or "" if it has none.
func FindConfig(folder string) string {
	for _, name := range []string{"conf/nginx.conf", "nginx.conf"} {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return name
		}
	}
	return ""
}

// New starts the surroundings.
func New(opts Options) (*Session, error) {
	s := &Session{opts: opts, began: time.Now(), preferredRedisPort: DefaultRedisPort}
	for _, step := range []func() error{s.openFolder, s.loadEnvironment, s.setStage, s.openWatcher, s.openDebugger} {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
	}
	s.Gateway = app.New(app.Options{
		Prefix: s.opts.Prefix, ConfFile: s.opts.ConfFile, Embedded: true,
		Console: console{s}, Sink: func(string) (errlog.Sink, error) { return logSink{s}, nil },
		Host: localHost{session: s}, MapPath: s.mapInclude, Adjust: s.adjust, Prepare: s.prepare, Dev: pageSide{s},
		Names: &resolver.Env{Servers: []netip.AddrPort{s.stage.dns.addr}, Redirect: s.stage.redis.redirect, Fallback: true},
	})
	return s, nil
}

func (s *Session) openFolder() (err error) {
	s.scratch, err = os.MkdirTemp("", "gateway-dev-")
	if err != nil {
		return err
	}
	s.onClose(func() { _ = os.RemoveAll(s.scratch) })
	title := s.opts.ConfFile
	if title == "" {
		title = "the built-in example (`gateway init DIR` gives you a copy to edit)"
		s.opts.Prefix = s.scratch + "/example/"
		s.opts.ConfFile = s.opts.Prefix + "conf/nginx.conf"
		_, _, err = WriteExample(s.opts.Prefix)
	}
	s.terminal = newTerminal(s.opts.Terminal, s.opts.Prefix)
	s.terminal.title(title)
	return err
}

func (s *Session) openWatcher() (err error) {
	s.watcher, err = newWatcher(s.terminal)
	if err != nil {
		return fmt.Errorf("watching for saved files: %w", err)
	}
	s.onClose(s.watcher.close)
	for _, path := range s.opts.Seeds {
		if absolute, err := filepath.Abs(path); err == nil {
			s.watcher.watchFile(absolute)
		}
	}
	return nil
}

// adjust implements app.Options.Adjust.
func (s *Session) adjust(tree *nginxconf.Tree) error {
	s.localize(tree)
	read := s.readSources(tree)
	s.latest.Store(read)
	serving := s.serving.Load()
	if serving != nil {
		return s.checkSaved(read, serving)
	}
	// With no good version to keep, it starts as nginx would, and waits for the repair.
	for _, err := range read.checkHandlers() {
		s.terminal.log(errlog.Error, err.Error(), read.locate(err.Error()))
	}
	return nil
}

// prepare implements app.Options.Prepare.
func (s *Session) prepare(cfg *config.Config) error {
	if err := s.placeListeners(cfg); err != nil {
		return err
	}
	read, before := s.latest.Load(), s.urls()
	lua.Pin(cfg, read.files)
	s.attachDebugger(cfg)
	httpcore.ServiceOf(cfg).NewTrace = func() httpcore.Trace { return &trace{session: s, sources: read} }
	httpcore.ServiceOf(cfg).Observe(s.finished)
	cfg.AddHooks(config.Hooks{Start: func() {
		if s.serving.Swap(read) == nil {
			return // Announce has the URLs.
		}
		for _, url := range s.urls() {
			if !slices.Contains(before, url) {
				s.terminal.fact("serving", url)
			}
		}
	}})
	return nil
}

// urls lists the listeners of the running configuration.
func (s *Session) urls() []string {
	urls := []string{}
	cfg := s.Gateway.Config()
	if cfg == nil {
		return urls
	}
	for _, socket := range httpcore.ServiceOf(cfg).Sockets {
		switch {
		case socket.Spec.Path != "":
			urls = append(urls, socket.Spec.String())
		case socket.TLS:
			urls = append(urls, "https://"+socket.Spec.String()+"/")
		case socket.HTTP2:
			urls = append(urls, "h2c://"+socket.Spec.String()+"/")
		default:
			urls = append(urls, "http://"+socket.Spec.String()+"/")
		}
	}
	for _, socket := range streamcore.ServiceOf(cfg).Sockets {
		switch {
		case socket.Spec.Path != "":
			urls = append(urls, socket.Spec.String())
		case socket.Spec.Datagram:
			urls = append(urls, "udp://"+socket.Spec.String())
		default:
			urls = append(urls, "tcp://"+socket.Spec.String())
		}
	}
	return urls
}

// Announce prints the URLs of the started gateway, and begins to reload it on each save.
func (s *Session) Announce() {
	redis := s.stage.redis
	s.terminal.fact("redis", strings.Join(redis.names, ", ")+" to scripts, and "+redis.server.addr()+" to you")
	if spec := process.Of(s.Gateway.Config()).Status; spec != nil && spec.Path != "" {
		s.terminal.fact("status", spec.String())
	} else if spec != nil {
		s.terminal.fact("status", "http://"+spec.String()+"/")
	}
	if s.debugger != nil {
		s.terminal.fact("debugger", netip.AddrPortFrom(loopback, s.opts.DebugPort).String()+", by the Debug Adapter Protocol")
	}
	for _, url := range s.urls() {
		s.terminal.fact("serving", url)
	}
	s.terminal.hint("Save a file to reload. Ctrl-C stops.")
	go s.watcher.run(func() {
		s.seedAgain()
		_ = s.Gateway.Reload() // It logs its own failure.
	})
}

// Close stops the surroundings.
func (s *Session) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *Session) onClose(closer func()) { s.closers = append(s.closers, closer) }
