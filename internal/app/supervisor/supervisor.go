// Package supervisor is the process in the pid file, and a serving child's line to
// it. It keeps what must outlive a crash: listeners, logs, the dictionaries' memory,
// and the text of the configuration and Lua in force. It runs no Lua and serves no
// request, and for a child that has given up root it opens only what a configuration
// that it read itself names. It knows nothing of directives.
package supervisor

import (
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/child"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Options says what to supervise.
type Options struct {
	Command Command
	// Survey loads the configuration on disk through host, and starts nothing.
	Survey func(host hostio.Host) (Settings, error)
	// Started is set in a daemon, and is called once requests are being served.
	Started func()
}

// killAfter is how long a child has to obey Stop. Its own limits are shorter.
const killAfter = 4 * time.Second

type supervisor struct {
	opts Options
	done chan int

	mu      sync.Mutex
	child   *process
	loads   int
	inForce *plan
	// retired are the configurations that the child is still draining.
	retired   []*plan
	listeners map[string]*listener
	logs      map[string]descriptor
	log       *errlog.Logger
	syslogs   []*errlog.Syslog
	pidFile   hostio.PidFile
	standby   net.Listener

	restarts  uint64
	backOff   backOff
	nextStart *time.Timer

	// reloadWanted and reopenWanted are signals that no child has acted on yet.
	reloadWanted, reopenWanted bool
	terms                      int
	paused, leaving, announced bool
	upgrade
}

// Run starts a child, and another whenever it dies, until a signal says to stop. It
// returns the exit status.
func Run(opts Options) int {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGINT)
	// A log on a closed pipe must not end the process. Ignoring would pass to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if os.Getpid() == 1 {
		child.ReapOrphans()
	}
	runtime.GOMAXPROCS(1)
	child.KeepSpareThreads()

	s := &supervisor{opts: opts, done: make(chan int, 1), listeners: map[string]*listener{}, logs: map[string]descriptor{}}
	s.locked(func() {
		if err := s.inherit(); err != nil {
			fmt.Fprintf(os.Stderr, "nginx: [emerg] %v\n", err)
			s.finish(1)
			return
		}
		s.start()
	})
	for {
		select {
		case status := <-s.done:
			return status
		case sig := <-signals:
			s.locked(func() { s.hear(sig.(syscall.Signal)) })
		}
	}
}

func (s *supervisor) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

// start starts a child now, if one is wanted.
func (s *supervisor) start() {
	if s.child != nil || s.paused || s.leaving {
		return
	}
	if s.inForce != nil {
		s.startStandby()
	}
	switch err := s.spawn(); {
	case err == nil:
	case s.inForce == nil:
		fmt.Fprintf(os.Stderr, "nginx: [emerg] %v\n", err)
		s.finish(1)
	default:
		s.log.Logf(errlog.Alert, "%v", err)
		s.startAfter(s.backOff.next(time.Time{}, time.Now()))
	}
}

func (s *supervisor) startAfter(pause time.Duration) {
	if pause > 0 {
		s.log.Logf(errlog.Warn, "the worker process keeps dying, the next starts in %v", pause)
	}
	s.startStandby()
	if s.nextStart != nil {
		s.nextStart.Stop()
	}
	s.nextStart = time.AfterFunc(pause, func() { s.locked(s.start) })
}

// announce lets a daemon's launcher go.
func (s *supervisor) announce() {
	if !s.announced && s.opts.Started != nil {
		s.opts.Started()
	}
	s.announced = true
}

func (s *supervisor) hear(sig syscall.Signal) {
	note := func(action string) {
		s.log.Logf(errlog.Notice, "signal %d (%s) received, %s", int(sig), unix.SignalName(sig), action)
	}
	if sig == syscall.SIGTERM {
		s.terms++
	}
	delayed := s.inForce != nil && s.inForce.settings.ShutdownDelay > 0
	switch {
	case sig == syscall.SIGHUP:
		note("reconfiguring")
		s.reload()
	case sig == syscall.SIGUSR1:
		note("reopening logs")
		s.reopenWanted = s.child == nil
		s.child.order(Reopen)
	case sig == syscall.SIGUSR2:
		s.changeBinary(note)
	case sig == syscall.SIGWINCH:
		// A terminal sends it whenever its window changes.
		if s.inForce != nil && !s.leaving && (s.detached() || s.successor != nil) {
			note("stop accepting connections")
			s.pause()
		}
	case sig == syscall.SIGQUIT, sig == syscall.SIGTERM && s.terms == 1 && delayed:
		note("shutting down")
		s.leave(Quit)
	default:
		note("exiting")
		s.leave(Stop)
	}
}

// reload also undoes a pause. As in nginx, while a new binary runs that is all that it does.
func (s *supervisor) reload() {
	if s.leaving {
		return
	}
	asked := s.reloadWanted
	s.reloadWanted = s.reloadWanted || s.successor == nil
	serving := s.child
	s.resume()
	if s.reloadWanted && !asked {
		serving.order(Reload)
	}
}

func (s *supervisor) leave(how Order) {
	s.leaving = true
	c := s.child
	switch {
	case c == nil:
		s.finish(0)
		return
	case how == Stop:
		c.draining = true
		time.AfterFunc(killAfter, func() { _ = c.Signal(syscall.SIGKILL) }) // It has usually ended.
	case s.paused || s.successor != nil || s.predecessorRuns():
		// The other binary serves on, so a delay would only make /readyz fail.
		how, c.draining = Pause, c.committed
	}
	c.order(how)
	s.closeSocketsIfDone()
}

// finish follows the end of the last child.
func (s *supervisor) finish(status int) {
	s.leaving = true
	s.closeSocketsIfDone()
	if err := s.pidFile.Remove(); err != nil {
		s.log.Logf(errlog.Alert, "%v", err)
	}
	select {
	case s.done <- status:
	default:
	}
}
