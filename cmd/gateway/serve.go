package main

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"gateway/internal/app"
	"gateway/internal/sys/child"
	"gateway/internal/sys/errlog"
)

// serve runs the gateway under nginx's signals until it stops, and returns the
// exit status. It calls started once requests are being served.
func serve(gateway *app.App, started func()) int {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGINT)
	// A log on a closed pipe must not end the process. Ignoring would pass to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if os.Getpid() == 1 {
		child.ReapOrphans()
	}

	// Starting and reloading run Lua, which may never return, so they are kept off
	// the goroutine that must hear TERM. Requests made meanwhile merge into one.
	reload, reopen, quit := make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	status := make(chan int, 2)
	go func() {
		if gateway.Start() != nil {
			status <- 1
			return
		}
		started()
		go each(reload, func() { _ = gateway.Reload() }) // It logs its own failure.
		go each(reopen, gateway.Reopen)
		go each(quit, gateway.Quit)
		<-gateway.Done()
		status <- 0
	}()

	for terms := 0; ; {
		var sig syscall.Signal
		select {
		case code := <-status:
			return code
		case received := <-signals:
			sig = received.(syscall.Signal)
		}
		if sig == syscall.SIGTERM {
			terms++
		}
		note := func(action string) {
			gateway.Log().Logf(errlog.Notice, "signal %d (%s) received, %s", int(sig), unix.SignalName(sig), action)
		}
		switch {
		case sig == syscall.SIGHUP:
			note("reconfiguring")
			request(reload)
		case sig == syscall.SIGUSR1:
			note("reopening logs")
			request(reopen)
		case sig == syscall.SIGUSR2:
			gateway.Log().Logf(errlog.Error, "signal %d (SIGUSR2) received, but changing the binary in place is not supported", int(sig))
		case sig == syscall.SIGQUIT, sig == syscall.SIGTERM && terms == 1 && gateway.ShutdownDelay() > 0:
			note("shutting down")
			request(quit)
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
