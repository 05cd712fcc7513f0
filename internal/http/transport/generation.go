package transport

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
)

// Generation is the serving of one configuration.
type Generation struct {
	server   *Server
	config   *config.Config
	bindings map[*listener]*binding
	// engine is nil unless http1_engine is fasthttp.
	engine *fasthttp.Server

	// users counts HTTP/1 requests in progress, HTTP/2 connections, and connections
	// that have yet to make their first request.
	users            atomic.Int64
	draining, closed atomic.Bool
	idle             httpcore.Signal
}

func newGeneration(s *Server, c *config.Config) *Generation {
	return &Generation{server: s, config: c, bindings: map[*listener]*binding{}, engine: engineOf(c), idle: httpcore.NewSignal()}
}

func (g *Generation) leave() {
	if g.users.Add(-1) == 0 && g.draining.Load() {
		g.idle.Interrupt()
	}
}

// Abandon closes the sockets that Open bound, in place of Start.
func (g *Generation) Abandon() {
	for ln := range g.bindings {
		if ln.binding.Load() == nil {
			ln.close()
		}
	}
}

// Start makes this the configuration of every request from now on, and closes
// the sockets that it does not name.
func (g *Generation) Start() {
	s := g.server
	s.current = g
	s.mount.listener.binding.Store(&binding{gen: g})
	for ln, b := range g.bindings {
		if ln.binding.Swap(b) == nil {
			s.listeners[ln.spec.String()] = ln
			for _, socket := range ln.sockets {
				ln.accepting.Go(func() { ln.accept(socket) })
			}
		}
	}
	s.closeListeners(func(ln *listener) bool { return g.bindings[ln] == nil })
}

// firstRequestGrace is how long a connection that was accepted just before its
// listener closed has to start its request.
const firstRequestGrace = time.Second

func (s *Server) closeListeners(chosen func(*listener) bool) {
	before := len(s.listeners)
	for name, ln := range s.listeners {
		if chosen(ln) {
			ln.retire()
			delete(s.listeners, name)
		}
	}
	if len(s.listeners) == before {
		return
	}
	closeIdle := func(evenFresh bool) {
		s.each(func(c *conn) {
			if c.listener.closed.Load() && (evenFresh || c.used.Load()) {
				c.closeIdle()
			}
		})
	}
	closeIdle(false)
	time.AfterFunc(firstRequestGrace, func() { closeIdle(true) })
}

// Drain tells HTTP/2 clients to go elsewhere. If no generation has replaced this
// one, it also closes the listeners and the idle connections.
func (g *Generation) Drain() {
	g.draining.Store(true)
	if g.server.current == g {
		g.server.mount.listener.closed.Store(true)
		g.server.closeListeners(func(*listener) bool { return true })
	}
	g.sendAway()
}

// Wait returns, after Drain, when the generation's requests have ended or ctx has.
func (g *Generation) Wait(ctx context.Context) {
	for g.users.Load() > 0 {
		select {
		case <-g.idle:
		case <-ctx.Done():
			return
		}
	}
}

// Close cuts off whatever the generation is still serving. It may be called from any goroutine after Drain.
func (g *Generation) Close() {
	g.closed.Store(true)
	if g.users.Load() > 0 {
		g.server.each(func(c *conn) { c.cutOff(g) })
		g.server.mount.cutOff(g)
	}
}
