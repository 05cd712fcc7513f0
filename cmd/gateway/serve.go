package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gateway/internal/app"
	"gateway/internal/app/supervisor"
	"gateway/internal/config"
	"gateway/internal/modules/lua"
	"gateway/internal/sys/child"
	"gateway/internal/sys/errlog"
)

// startProfiles is replaced in a build that has profiles.
var startProfiles = func() {}

func hearSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGINT)
	// A log on a closed pipe must not end the process. Ignoring would pass to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

func received(sig syscall.Signal, action string) string {
	return fmt.Sprintf("signal %d (%s) received, %s", int(sig), unix.SignalName(sig), action)
}

// serving is a gateway that has been told to start. Starting and reloading run Lua, which
// may never return, so they are kept off the goroutine that must hear TERM.
type serving struct {
	// status gets the exit status.
	status               chan int
	change, reopen, quit chan struct{}

	mu sync.Mutex
	// changes are done in order.
	changes []supervisor.Order
}

// start calls started once requests are being served.
func start(gateway *app.App, started func()) *serving {
	startProfiles()
	s := &serving{status: make(chan int, 1), change: make(chan struct{}, 1), reopen: make(chan struct{}, 1), quit: make(chan struct{}, 1)}
	actions := map[supervisor.Order]func(){
		supervisor.Reload: func() { _ = gateway.Reload() }, // It logs its own failure.
		supervisor.Pause:  gateway.Pause,
		supervisor.Resume: gateway.Resume,
	}
	go func() {
		if gateway.Start() != nil {
			s.status <- 1
			return
		}
		started()
		go each(s.change, func() {
			s.mu.Lock()
			changes := slices.Compact(s.changes)
			s.changes = nil
			s.mu.Unlock()
			for _, order := range changes {
				actions[order]()
			}
		})
		go each(s.reopen, gateway.Reopen)
		go each(s.quit, gateway.Quit)
		<-gateway.Done()
		s.status <- 0
	}()
	return s
}

// obey does not wait. The same order given again meanwhile counts once.
func (s *serving) obey(order supervisor.Order) {
	switch order {
	case supervisor.Reopen:
		request(s.reopen)
	case supervisor.Quit:
		request(s.quit)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changes = append(s.changes, order)
		request(s.change)
	}
}

// letLuaExit is nginx's single process, which os.exit and signal_graceful_exit end
// without waiting for requests or timers.
func letLuaExit(c *config.Config) error {
	lua.OwnProcess(c, lua.Process{
		Exit: func(status int) {
			errlog.Patiently(c.Flush)
			os.Exit(status)
		},
		Quit:    func() { _ = syscall.Kill(os.Getpid(), syscall.SIGINT) }, // A process may always signal itself.
		Listens: len(app.ListenSpecs(c)) > 0,
	})
	return nil
}

// serve runs the gateway in this process alone, under nginx's signals, and returns
// the exit status. It calls started once requests are being served.
func serve(gateway *app.App, started func()) int {
	signals := hearSignals()
	if os.Getpid() == 1 {
		child.ReapOrphans()
	}
	s := start(gateway, started)
	for terms := 0; ; {
		var sig syscall.Signal
		select {
		case code := <-s.status:
			return code
		case heard := <-signals:
			sig = heard.(syscall.Signal)
		}
		if sig == syscall.SIGTERM {
			terms++
		}
		note := func(action string) { gateway.Log().Logf(errlog.Notice, "%s", received(sig, action)) }
		switch {
		case sig == syscall.SIGHUP:
			note("reconfiguring")
			s.obey(supervisor.Reload)
		case sig == syscall.SIGUSR1:
			note("reopening logs")
			s.obey(supervisor.Reopen)
		case sig == syscall.SIGUSR2:
			gateway.Log().Logf(errlog.Error, "%s", received(sig, "but only a supervisor can change the binary"))
		case sig == syscall.SIGQUIT, sig == syscall.SIGTERM && terms == 1 && gateway.ShutdownDelay() > 0:
			note("shutting down")
			s.obey(supervisor.Quit)
		default:
			note("exiting")
			gateway.Stop()
			return 0
		}
	}
}

func request(work chan<- struct{}) {
	select {
	case work <- struct{}{}:
	default:
	}
}

func each(work <-chan struct{}, do func()) {
	for range work {
		do()
	}
}
