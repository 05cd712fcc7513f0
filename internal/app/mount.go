package app

import (
	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	"gateway/internal/http/transport"
	"gateway/internal/modules/process"
)

// Mount returns the way in for another program's requests.
func (a *App) Mount() *transport.Mount { return a.server.Mount() }

// ServeStatus answers as the status listener does.
func (a *App) ServeStatus(ctx *fasthttp.RequestCtx) { a.monitor.Handle(ctx) }

// PrepareStatus is for Options.Prepare of a mounted gateway. It has ServeStatus count
// c's requests, and keeps status_listen from opening a socket that was not asked for.
func (a *App) PrepareStatus(c *config.Config) {
	settings := process.Of(c)
	if c.Mounting == config.Mounted {
		settings.Status = nil
	}
	if settings.Status == nil { // otherwise opening the listener does it
		a.monitor.Watch(c)
	}
}
