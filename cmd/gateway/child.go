package main

import (
	"io"
	"syscall"
	"time"

	"gateway/internal/app"
	"gateway/internal/app/supervisor"
	"gateway/internal/luart/stdlib/ctime"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

func appOptions(c supervisor.Command) app.Options {
	return app.Options{Prefix: c.Prefix, ConfFile: c.ConfFile, Globals: c.Globals, ErrorLog: c.ErrorLog}
}

func setZone(zone string) {
	if zone != "" {
		time.Local = ctime.Zone(zone)
	}
}

// supervise makes this process the supervisor. started is nil unless it is a daemon.
func supervise(c supervisor.Command, started func()) int {
	return supervisor.Run(supervisor.Options{
		Command: c, Started: started,
		Survey: func(host hostio.Host) (supervisor.Settings, error) { return app.Survey(appOptions(c), host) },
	})
}

// serveChild is a supervisor's child, and returns its exit status.
func serveChild() int {
	signals := hearSignals()
	link, err := supervisor.Connect()
	if err != nil {
		return exitStatus(err)
	}
	setZone(link.Zone)
	opts := appOptions(link.Command)
	opts.Link = link
	if !link.First {
		opts.Console = io.Discard
	}
	gateway := app.New(opts)
	s := start(gateway, func() {
		if link.Daemon {
			leaveTerminal()
		}
		link.Ready()
	})
	for orders := link.Orders(); ; {
		var order supervisor.Order
		select {
		case code := <-s.status:
			return code
		case order = <-orders:
		case sig := <-signals:
			// As in an nginx worker, the others are for the supervisor.
			switch {
			case sig == syscall.SIGUSR1:
				order = supervisor.Reopen
			case sig == syscall.SIGQUIT, sig == syscall.SIGTERM && gateway.ShutdownDelay() > 0:
				order = supervisor.Quit
			case sig == syscall.SIGTERM, sig == syscall.SIGINT:
				order = supervisor.Stop
			default:
				gateway.Log().Logf(errlog.Notice, "%s", received(sig.(syscall.Signal), "ignoring"))
				continue
			}
		}
		if order == supervisor.Stop {
			gateway.Stop()
			return 0
		}
		s.obey(order)
	}
}
