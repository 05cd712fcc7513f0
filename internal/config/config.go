// Package config turns a configuration tree into scopes with settings. It owns
// the loader, modules and their directive rows, variables and templates, and a
// configuration's files and logs. It knows no protocol: a protocol's core is a
// module like any other, and keeps its part of each scope under a Settings key.
package config

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"gateway/internal/config/nginxconf"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Version is the nginx release whose behaviour is matched, as `Server` and $nginx_version give it.
const Version = "1.22.1"

// Options is what a configuration gets from the process that loads it.
type Options struct {
	// Prefix is the absolute folder of -p, and ConfPrefix that of the main file. Both end in a slash.
	Prefix, ConfPrefix string
	Host               hostio.Host
	// Log takes warnings during the load.
	Log *errlog.Logger
	// ErrorLog is the log of a configuration that names none; "" is logs/error.log.
	ErrorLog string
	// Test is set under -t, when nothing will be started.
	Test bool
	// Mounting is set when another program's server brings the requests.
	Mounting Mounting
	// Privileged is set if root started the process, whichever user it has become.
	Privileged bool
	// Sink, if set, is offered each log target, such as "syslog:..." or a path,
	// and returns nil to leave it to the usual rules.
	Sink func(target string) (errlog.Sink, error)
	// Errors, if set, is also given each error that any error log takes.
	Errors errlog.Sink
	// Stats are the process's counters, which outlive reloads. Nil makes new ones.
	Stats *Stats
	// Names is the process's DNS cache. Nil takes over the previous configuration's, or makes one.
	Names *resolver.Env
}

// Stats counts connections and requests, as stub_status shows them.
type Stats struct {
	Accepted, Handled, Requests, Active, Reading, Writing atomic.Int64
}

// Hooks are a module's part in a configuration's life. Any may be nil.
type Hooks struct {
	// Init runs before listeners are opened, but not under -t. An error abandons the configuration.
	Init func() error
	// Start runs before the first request.
	Start func()
	// Flush writes out what is buffered for log files, before they are reopened or closed.
	Flush func()
	// Drain runs when a graceful stop or a replacement begins. It must not block.
	Drain func()
	// Wait runs after the last request, and returns when background work has ended or ctx has.
	Wait func(ctx context.Context)
	// Close releases everything. It is called even if Init and Start were not.
	Close func()
}

// Config is one loaded configuration. It does not change after the load.
type Config struct {
	Options
	// Main is the top level.
	Main *Scope
	// MaxConnections bounds the open client connections; 0 is no bound.
	MaxConnections int
	// Measured is set before the start if metrics are served, and so upstreams are to be timed.
	Measured bool
	// LogsToStandardError is set if any block has `error_log stderr`.
	LogsToStandardError bool

	blocks  map[nginxconf.Context]*Scope
	state   []atomic.Value
	hooks   []Hooks
	halted  sync.Once
	files   map[string]*errlog.File
	syslogs []*errlog.Syslog
}

// Block returns the top-level block of a kind, such as http, or nil.
func (c *Config) Block(kind nginxconf.Context) *Scope { return c.blocks[kind] }

// Path makes a path absolute against the prefix.
func (c *Config) Path(path string) string { return under(c.Prefix, path) }

// ConfPath makes a path absolute against the folder of the main file, as for certificates.
func (c *Config) ConfPath(path string) string { return under(c.ConfPrefix, path) }

func under(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return folder + path
}

// AddHooks joins the configuration's life. Call it during the load.
func (c *Config) AddHooks(h Hooks) { c.hooks = append(c.hooks, h) }

// LogFile opens a log once per configuration, and keeps it reopened. Call it during the load.
func (c *Config) LogFile(path string) (*errlog.File, error) {
	path = c.Path(path)
	if file := c.files[path]; file != nil {
		return file, nil
	}
	opened, err := c.Host.OpenLog(path)
	if err != nil {
		return nil, fmt.Errorf(`open() "%s" failed %s`, path, errlog.Errno(err))
	}
	c.files[path] = errlog.NewFile(path, opened)
	return c.files[path], nil
}

// LogSink opens a log target: "stderr", one that Options.Sink takes, or a path,
// for which the result is an *errlog.File. Call it during the load.
func (c *Config) LogSink(target string) (errlog.Sink, error) {
	if c.Sink != nil {
		if sink, err := c.Sink(target); sink != nil || err != nil {
			return sink, err
		}
	}
	switch {
	case target == "stderr":
		c.LogsToStandardError = true
		return errlog.StandardError(), nil
	case strings.HasPrefix(target, "syslog:"):
		syslog, err := errlog.ParseSyslog(strings.TrimPrefix(target, "syslog:"))
		if err != nil {
			return nil, err
		}
		syslog.OnError = func(err error) {
			c.Main.Log.Logf(errlog.Error, "send() failed %s while logging to syslog", errlog.Errno(err))
		}
		c.syslogs = append(c.syslogs, syslog)
		return syslog, nil
	case strings.HasPrefix(target, "memory:"):
		return nil, fmt.Errorf(`the log target "%s" is not supported`, target)
	}
	return c.LogFile(target)
}

// Init runs the Init hooks until one fails.
func (c *Config) Init() error {
	for _, h := range c.hooks {
		if h.Init != nil {
			if err := h.Init(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Config) each(pick func(Hooks) func()) {
	for _, h := range c.hooks {
		if fn := pick(h); fn != nil {
			fn()
		}
	}
}

// Start runs the Start hooks.
func (c *Config) Start() { c.each(func(h Hooks) func() { return h.Start }) }

// Flush runs the Flush hooks side by side, so that a log that nobody reads holds up no other.
func (c *Config) Flush() {
	var flushing sync.WaitGroup
	for _, h := range c.hooks {
		if h.Flush != nil {
			flushing.Go(h.Flush)
		}
	}
	flushing.Wait()
}

// Drain runs the Drain hooks.
func (c *Config) Drain() { c.each(func(h Hooks) func() { return h.Drain }) }

// Wait runs the Wait hooks.
func (c *Config) Wait(ctx context.Context) {
	for _, h := range c.hooks {
		if h.Wait != nil {
			h.Wait(ctx)
		}
	}
}

// Reopen opens every log file again. One that cannot be opened stays as it was.
func (c *Config) Reopen() error {
	errlog.Patiently(c.Flush)
	var failures []error
	for path, file := range c.files {
		if opened, err := c.Host.OpenLog(path); err == nil {
			file.Replace(opened)
		} else {
			failures = append(failures, fmt.Errorf(`open() "%s" failed %s`, path, errlog.Errno(err)))
		}
	}
	return errors.Join(failures...)
}

// Halt runs the Close hooks, once. The logs stay open, for the requests that this ends.
func (c *Config) Halt() {
	c.halted.Do(func() { c.each(func(h Hooks) func() { return h.Close }) })
}

// Close halts, then flushes and closes the log files.
func (c *Config) Close() {
	c.Halt()
	c.Flush()
	for _, file := range c.files {
		file.Close()
	}
	for _, syslog := range c.syslogs {
		_ = syslog.Close()
	}
}
