package supervisor

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
	"gateway/internal/sys/spool"
	"gateway/internal/sys/wholelines"
)

func (s *supervisor) namesLog(path string) bool {
	return slices.ContainsFunc(s.plans(), func(p *plan) bool { return p.logs[path] })
}

// openLog opens a log for c and holds it too. A child that takes over from a dead
// one gets the very files that it had.
func (s *supervisor) openLog(c *process, path string) reply {
	if s.extends(c) {
		c.loading.logs[path] = true
	}
	if !s.namesLog(path) {
		return failed(errNotNamed)
	}
	if log, held := s.logs[path]; held && c.loading == s.inForce && !s.reopenWanted {
		return log.lend(path)
	}
	var log descriptor
	var err error
	current := s.unlocked(c, func() {
		var file *os.File
		file, err = hostio.Direct{}.OpenLog(path)
		if err == nil {
			log, err = hold(file)
		}
	})
	if err != nil {
		return failed(err)
	}
	if !current {
		log.close()
		return failed(errOutOfTurn)
	}
	if old, held := s.logs[path]; held {
		old.close()
	}
	s.logs[path] = log
	if c.loading == nil && slices.ContainsFunc(s.inForce.settings.ErrorLogs, func(t LogTarget) bool { return t.Path == path }) {
		s.openOwnLog()
	}
	return log.lend(path)
}

// heldLog is a sink that opens its copy of a held log for each line.
type heldLog struct {
	supervisor *supervisor
	path       string
}

// WriteLog implements errlog.Sink, under the supervisor's lock.
func (h heldLog) WriteLog(_ errlog.Level, line []byte) {
	line = slices.Clone(line)
	if write := h.supervisor.prepareWrite(h.path, func(*os.File) []byte { return line }); write != nil {
		errlog.Patiently(write)
	}
}

// prepareWrite returns a function that appends to a held log and needs no lock, or nil.
func (s *supervisor) prepareWrite(path string, text func(*os.File) []byte) func() {
	log, held := s.logs[path]
	if !held {
		return nil
	}
	file, err := log.open(path)
	if err != nil {
		return nil
	}
	lines := text(file)
	return func() {
		_, _ = wholelines.New(file).Write(lines) // A full disk has nowhere to be reported.
		_ = file.Close()
	}
}

// openOwnLog follows the main error log of the configuration in force.
func (s *supervisor) openOwnLog() {
	for _, syslog := range s.syslogs {
		_ = syslog.Close()
	}
	s.log, s.syslogs = nil, nil
	for _, target := range s.inForce.settings.ErrorLogs {
		var sink errlog.Sink = errlog.StandardError()
		if target.Path != "" {
			sink = heldLog{s, target.Path}
		} else if target.Syslog != "" {
			syslog, err := errlog.ParseSyslog(target.Syslog)
			if err != nil {
				continue // Its name has stopped resolving. There is always another target.
			}
			sink, s.syslogs = syslog, append(s.syslogs, syslog)
		}
		s.log = s.log.With(errlog.Target{Sink: sink, Level: target.Level, JSON: target.JSON})
	}
	// In the foreground it stays as it is, so that /dev/stderr keeps its meaning.
	if log, ok := s.standardErrorLog(); ok && s.detached() {
		_ = unix.Dup2(int(log), unix.Stderr) // The child reports the same failure.
	}
}

// standardErrorLog returns the log that nginx would make its standard error.
func (s *supervisor) standardErrorLog() (log descriptor, ok bool) {
	if s.inForce == nil {
		return 0, false
	}
	for _, target := range s.inForce.settings.ErrorLogs {
		if target.Path == "" && target.Syslog == "" {
			return 0, false
		}
		if !ok {
			log, ok = s.logs[target.Path]
		}
	}
	return log, ok
}

// recoverLines writes the access log lines that a dead child had gathered.
func (s *supervisor) recoverLines(c *process) {
	writes := map[string][]func(){}
	spool.Recover(c.spool, func(path string, r spool.Remainder) {
		if write := s.prepareWrite(path, func(log *os.File) []byte { return r.MissingFrom(log) }); write != nil {
			writes[path] = append(writes[path], write)
		}
	})
	_ = c.spool.Close()
	var writing sync.WaitGroup
	for _, inOrder := range writes {
		writing.Go(func() {
			for _, write := range inOrder {
				write()
			}
		})
	}
	errlog.Patiently(writing.Wait)
}
