package app

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"gateway/internal/sys/errlog"
)

// report is the log of one load. The error log is not known until the load has
// ended, so lines are held until then. Before the gateway runs, the graver ones
// also go to the console, in nginx's short form.
type report struct {
	app          *App
	consoleLevel errlog.Level

	mu      sync.Mutex
	console io.Writer // nil once the gateway runs
	held    []heldLine
	settled bool
	log     *errlog.Logger
}

type heldLine struct {
	level errlog.Level
	text  []byte
}

func (a *App) newReport(consoleLevel errlog.Level) *report {
	r := &report{app: a, consoleLevel: consoleLevel}
	if a.Config() == nil {
		r.console = a.opts.Console
	}
	return r
}

// WriteLog implements errlog.Sink.
func (r *report) WriteLog(level errlog.Level, line []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settled {
		r.write(level, line)
	} else {
		r.held = append(r.held, heldLine{level, slices.Clone(line)})
	}
}

func (r *report) write(level errlog.Level, line []byte) {
	r.log.WriteLog(level, line)
	shown := r.log.Enabled(level) && r.log.UsesStandardError()
	if r.console != nil && level <= r.consoleLevel && !shown {
		_, message, _ := bytes.Cut(line, []byte(": "))
		_, _ = fmt.Fprintf(r.console, "nginx: [%s] %s", level, message)
	}
}

// settle names the log, which may be nil, and writes what was held.
func (r *report) settle(log *errlog.Logger) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settled, r.log = true, log
	for _, line := range r.held {
		r.write(line.level, line.text)
	}
	r.held = nil
}

// done leaves the console, once the configuration is sure to run.
func (r *report) done() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.console = nil
}

// fail writes each of the errors in err on a line of its own: to the log of the
// configuration that stays in force, or else this one's, or else the startup log.
func (r *report) fail(err error) {
	opts := r.app.opts
	path := cmp.Or(opts.ErrorLog, "logs/error.log")
	if !filepath.IsAbs(path) {
		path = opts.Prefix + path
	}
	log := cmp.Or(r.app.Log(), r.log)
	json, _ := errlog.JSONByDefault() // A wrong value is among the errors.
	if log == nil && opts.Link != nil && !opts.Link.First {
		// The supervisor has made this the log in force.
		log = errlog.New(errlog.Target{Sink: errlog.StandardError(), Level: errlog.Notice, JSON: json})
	}
	if log == nil && !opts.Embedded && opts.ErrorLog != "stderr" {
		// Without this file the console still has the message.
		if file, err := r.app.host.OpenLog(path); err == nil {
			defer func() { _ = file.Close() }()
			log = errlog.New(errlog.Target{Sink: errlog.NewFile(path, file), Level: errlog.Notice, JSON: json})
		}
	}
	r.settle(log)
	for _, one := range split(err) {
		errlog.New(errlog.Target{Sink: r, Level: errlog.Emerg}).Log(errlog.Emerg, nil, one.Error())
	}
}

// split undoes errors.Join.
func split(err error) (all []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err == nil {
			return nil
		}
		return []error{err}
	}
	for _, inner := range joined.Unwrap() {
		all = append(all, split(inner)...)
	}
	return all
}
