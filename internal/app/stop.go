package app

import (
	"context"
	"fmt"
	"time"

	"gateway/internal/modules/process"
	"gateway/internal/sys/errlog"
)

// stopGrace is how long an immediate stop waits for exit handlers, which may be stuck.
const stopGrace = 1500 * time.Millisecond

// ShutdownDelay returns how long Quit goes on serving.
func (a *App) ShutdownDelay() time.Duration {
	if c := a.Config(); c != nil {
		return process.Of(c).ShutdownDelay
	}
	return 0
}

// Quit stops gracefully and returns when that is done. The gateway is unready at
// once, serves on for the shutdown delay, and then lets requests and timers end.
func (a *App) Quit() {
	defer func() { <-a.done }()
	if !a.move(Running, Leaving) {
		a.changing.Lock() // A start may be under way.
		first := a.move(Running, Leaving)
		a.changing.Unlock()
		if !first {
			return
		}
	}
	if delay := a.ShutdownDelay(); delay > 0 {
		a.Log().Logf(errlog.Notice, "no longer ready, serving for another %v", delay)
		select {
		case <-time.After(delay):
		case <-a.cut.Done():
		}
	}
	a.changing.Lock()
	if a.move(Leaving, Draining) {
		a.Log().Logf(errlog.Notice, "gracefully shutting down")
		a.drain()
	}
	a.changing.Unlock()
	a.stopWhenClosed()
}

// drain stops accepting for good. The caller holds changing.
func (a *App) drain() {
	a.retire(a.current.Load())
	if a.opts.Link != nil {
		a.opts.Link.Draining()
	}
}

func (a *App) stopWhenClosed() {
	for _, g := range a.generations() {
		select {
		case <-g.closed:
		case <-a.done:
		}
	}
	a.Stop()
}

// Stop stops at once, cutting requests short, and returns when that is done.
func (a *App) Stop() {
	a.stopped.Do(func() {
		a.state.Store(int32(Stopped))
		a.cutNow()
		// If a change is stuck in Lua, the listeners are left to close with the process.
		if a.changing.TryLock() {
			if g := a.current.Load(); g != nil {
				g.front.Drain()
			}
			a.changing.Unlock()
		}
		live := a.generations()
		for _, g := range live {
			go g.close()
		}
		grace, cancel := context.WithTimeout(context.Background(), stopGrace)
		defer cancel()
		for _, g := range live {
			select {
			case <-g.closed:
			case <-grace.Done():
				errlog.Patiently(g.config.Flush)
			}
		}
		a.liveMu.Lock()
		a.status.Close()
		a.liveMu.Unlock()
		if err := a.owned.release(); err != nil {
			_, _ = fmt.Fprintf(a.opts.Console, "nginx: [alert] %v\n", err)
		}
		close(a.done)
	})
}
