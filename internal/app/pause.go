package app

import (
	"context"

	"gateway/internal/modules/lua"
	"gateway/internal/modules/process"
	"gateway/internal/sys/errlog"
)

// Pause is a graceful stop that Resume can undo, for a live upgrade. The process has to
// be the one that resumes while it has requests, since it owns the dictionaries.
func (a *App) Pause() {
	a.changing.Lock()
	defer a.changing.Unlock()
	if !a.move(Running, Paused) {
		return
	}
	a.Log().Logf(errlog.Notice, "gracefully shutting down")
	g := a.current.Load()
	g.front.Drain()
	a.liveMu.Lock()
	a.status.Close()
	a.status = nil
	a.liveMu.Unlock()
	waitForTimers := lua.Pause(g.config)

	ctx, cancel := g.limit(a.cut)
	a.endPause = cancel
	go func() {
		defer cancel()
		g.waitForRequests(ctx)
		waitForTimers(ctx)
		for _, older := range a.generations() {
			if older != g {
				select {
				case <-older.closed:
				case <-ctx.Done():
				}
			}
		}
		a.changing.Lock()
		ends := ctx.Err() != context.Canceled && a.move(Paused, Draining)
		if ends && ctx.Err() == nil {
			a.drain()
		} else if ends {
			a.Log().Logf(errlog.Notice, "worker_shutdown_timeout has passed, closing what is left")
			go a.Stop()
		}
		a.changing.Unlock()
		if ends {
			a.stopWhenClosed()
		}
	}()
}

// Resume accepts again after Pause, with new workers. If it cannot, the gateway stops,
// and its supervisor starts another.
func (a *App) Resume() {
	a.changing.Lock()
	defer a.changing.Unlock()
	if !a.move(Paused, Running) {
		return
	}
	a.endPause()
	if err := a.reopenListeners(a.current.Load()); err != nil {
		a.Log().Logf(errlog.Emerg, "%v", err)
		a.Stop()
		return
	}
	a.Log().Logf(errlog.Notice, "accepting connections again")
}

func (a *App) reopenListeners(g *generation) error {
	front, err := a.server.Open(g.config)
	if err != nil {
		return err
	}
	if spec := process.Of(g.config).Status; spec != nil {
		status, err := a.monitor.Listen(a.host, *spec)
		if err != nil {
			return err
		}
		a.liveMu.Lock()
		a.status = status
		a.liveMu.Unlock()
	}
	lua.Resume(g.config)
	g.mu.Lock()
	g.paused, g.front = append(g.paused, g.front), front
	g.mu.Unlock()
	front.Start()
	return nil
}
