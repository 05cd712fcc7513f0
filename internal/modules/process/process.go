// Package process owns the directives of the main and events contexts, which are
// nginx's ngx_core_module. It only records them: internal/app acts on them, and
// other modules read them through Of.
package process

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/hostio"
)

// DefaultPidFile is relative to the prefix.
const DefaultPidFile = "logs/nginx.pid"

const maxWorkers = 1024

// Settings is what the main context says of the process.
type Settings struct {
	// Connections is worker_connections.
	Connections    int
	Daemon, Master bool
	// PidFile is as written, so it may be relative to the prefix.
	PidFile string
	// User is the account that a process started by root becomes. It is nil
	// where the configuration names none, or names one without root.
	User *Account
	// OpenFiles and CoreSize are resource limits, or nil to leave them.
	OpenFiles, CoreSize *uint64
	Priority            int
	WorkingDirectory    string
	// ShutdownTimeout bounds a drain; 0 is no bound.
	ShutdownTimeout time.Duration
	ShutdownDelay   time.Duration
	// Status is the socket of the status listener, or nil.
	Status *hostio.ListenSpec
	// StatusPublic lets clients that are not on loopback read the status page.
	StatusPublic bool

	workers                                    int
	env                                        []string
	hasEvents, hasDelay, hasTimeout, hasStatus bool
}

var key = config.NewState[Settings]()

// Of returns the settings. They are complete before the first directive inside
// the http block is applied.
func Of(c *config.Config) *Settings { return key.Of(c) }

// WorkerCount returns the number of Lua workers.
func (s *Settings) WorkerCount() int {
	if !s.Master {
		return 1
	}
	return s.workers
}

// Environ returns the NAME=value pairs that workers and their children see:
// those of the env directives, and TZ.
func (s *Settings) Environ() []string {
	pairs := []string{}
	for _, entry := range append(slices.Clone(s.env), "TZ") {
		name, value, set := strings.Cut(entry, "=")
		if !set {
			value, set = os.LookupEnv(name)
		}
		// getenv finds the first of two.
		if set && !slices.ContainsFunc(pairs, func(p string) bool { return strings.HasPrefix(p, name+"=") }) {
			pairs = append(pairs, name+"="+value)
		}
	}
	return pairs
}

// Module returns the module. It goes first in the list.
func Module() *config.Module {
	return &config.Module{Name: "main", Directives: slices.Concat(mainRows(), eventRows(), operationRows()), Finish: finish}
}

var rows = config.Rows[Settings](func(s *config.Scope) *Settings { return Of(s.Config) })

type setter func(s *Settings, n *conf.Node) error

func (set setter) row(name string, args conf.Arity, def string) config.Directive {
	return config.Directive{
		Name: name, In: conf.Main, Args: args, Default: def,
		Set: func(l *config.Loader, n *conf.Node) error { return set(Of(l.Config), n) },
	}
}

func mainRows() []config.Directive {
	one := conf.Takes(1)
	env := setter(func(s *Settings, n *conf.Node) error {
		s.env = append(s.env, n.Args[0])
		return nil
	}).row("env", one, "")
	env.Repeat = true
	return []config.Directive{
		env,
		rows.Flag("daemon", conf.Main, "on", func(s *Settings) *bool { return &s.Daemon }),
		config.Noted(rows.Flag("master_process", conf.Main, "on", func(s *Settings) *bool { return &s.Master }),
			conf.Full, "`off` gives one worker and no supervisor, and keeps the user that started the process"),
		rows.Text("pid", conf.Main, DefaultPidFile, func(s *Settings) *string { return &s.PidFile }),
		config.Noted(setter(setWorkers).row("worker_processes", one, "1"),
			conf.Full, "workers are Lua VMs in one process; `auto` respects a container's CPU limit"),
		{
			Name: "user", In: conf.Main, Args: conf.Between(1, 2), Set: setUser,
			Support: conf.Partial, Note: "once root is given up, changing the user needs a restart",
		},
		setter(func(s *Settings, n *conf.Node) error {
			limit, err := n.Number(0)
			s.OpenFiles = new(uint64(limit))
			return err
		}).row("worker_rlimit_nofile", one, ""),
		setter(func(s *Settings, n *conf.Node) error {
			limit, err := n.Size(0)
			s.CoreSize = new(uint64(limit))
			return err
		}).row("worker_rlimit_core", one, ""),
		setter(setPriority).row("worker_priority", one, ""),
		rows.Text("working_directory", conf.Main, "", func(s *Settings) *string { return &s.WorkingDirectory }),
		setter(func(s *Settings, n *conf.Node) (err error) {
			s.hasTimeout = true
			s.ShutdownTimeout, err = n.Duration(0)
			return err
		}).row("worker_shutdown_timeout", one, ""),
		{
			Name: "load_module", In: conf.Main, Args: one, Repeat: true, Set: loadModule,
			Support: conf.Partial, Note: "nothing is loaded; a module that is not built in is refused if it could guard requests",
		},
		config.Unhonoured("worker_cpu_affinity", conf.Main, conf.AtLeast(1), "workers are not tied to threads"),
		config.NoEffect("pcre_jit", conf.Main, one),
		config.NoEffect("timer_resolution", conf.Main, one),
		config.NoEffect("lock_file", conf.Main, one),
		config.NoEffect("debug_points", conf.Main, one),
		config.NoEffect("ssl_object_cache_inheritable", conf.Main, one),
		config.Refused("ssl_engine", conf.Main, "TLS is Go's, which has no OpenSSL engines"),
	}
}

func eventRows() []config.Directive {
	one := conf.Takes(1)
	return []config.Directive{
		{Name: "events", In: conf.Main, Block: true, Set: func(l *config.Loader, n *conf.Node) error {
			Of(l.Config).hasEvents = true
			l.Enter(n, conf.Events, nil)
			return nil
		}},
		config.Noted(rows.Number("worker_connections", conf.Events, "512", func(s *Settings) *int { return &s.Connections }),
			conf.Partial, "the limit is this times the number of workers, and counts clients only"),
		config.NoEffect("use", conf.Events, one),
		config.NoEffect("multi_accept", conf.Events, one),
		config.NoEffect("accept_mutex", conf.Events, one),
		config.NoEffect("accept_mutex_delay", conf.Events, one),
		config.NoEffect("epoll_events", conf.Events, one),
		config.NoEffect("worker_aio_requests", conf.Events, one),
		config.Unhonoured("debug_connection", conf.Events, one, "there is no debugging log"),
	}
}

func setWorkers(s *Settings, n *conf.Node) error {
	count, ok := conf.ParseNumber(n.Args[0])
	if n.Args[0] == "auto" {
		count, ok = int64(runtime.GOMAXPROCS(0)), true
	}
	if !ok || count < 1 || count > maxWorkers {
		return n.Fails("invalid value")
	}
	s.workers = int(count)
	return nil
}

func setPriority(s *Settings, n *conf.Node) error {
	digits, negative := strings.CutPrefix(strings.TrimPrefix(n.Args[0], "+"), "-")
	priority, ok := conf.ParseNumber(digits)
	if !ok {
		return n.Fails("invalid number")
	}
	s.Priority = int(priority)
	if negative {
		s.Priority = -s.Priority
	}
	return nil
}

func finish(l *config.Loader) error {
	s := Of(l.Config)
	if !s.hasEvents {
		return errors.New(`no "events" section in configuration`)
	}
	l.Config.MaxConnections = s.Connections * s.WorkerCount()
	return s.readEnvironment()
}
