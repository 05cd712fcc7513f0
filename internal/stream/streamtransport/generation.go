package streamtransport

import (
	"context"
	"sync"

	"gateway/internal/config"
	"gateway/internal/stream/streamcore"
)

// Generation is the serving of one configuration.
type Generation struct {
	server   *Server
	config   *config.Config
	bindings map[string]*listener
	sockets  map[*listener]*streamcore.Socket

	// retired is closed by Drain, and idle once the last session has ended after that.
	retired, idle chan struct{}

	mu       sync.Mutex
	sessions map[*streamcore.Session]struct{}
	draining bool
}

// Open binds the sockets of c that are not open already. Nothing is served until the
// generation's Start.
func (s *Server) Open(c *config.Config) (_ *Generation, err error) {
	g := &Generation{
		server: s, config: c, bindings: map[string]*listener{}, sockets: map[*listener]*streamcore.Socket{},
		retired: make(chan struct{}), idle: make(chan struct{}), sessions: map[*streamcore.Session]struct{}{},
	}
	for _, wanted := range streamcore.ServiceOf(c).Sockets {
		ln := s.listeners[wanted.Spec.Key()]
		if ln == nil {
			ln, err = s.listen(wanted.Spec)
		}
		if err != nil {
			g.Abandon()
			return nil, err
		}
		g.bindings[wanted.Spec.Key()], g.sockets[ln] = ln, wanted
	}
	return g, nil
}

// closeExcept closes the listeners that kept lacks.
func closeExcept(listeners, kept map[string]*listener) {
	for key, ln := range listeners {
		if kept[key] != ln {
			ln.close()
		}
	}
}

// Abandon closes the sockets that Open bound, in place of Start.
func (g *Generation) Abandon() { closeExcept(g.bindings, g.server.listeners) }

// Start makes this the configuration of every new session, and closes the sockets that it
// does not name.
func (g *Generation) Start() {
	for ln, wanted := range g.sockets {
		if ln.binding.Swap(&binding{g, wanted}) == nil {
			for _, socket := range ln.sockets {
				ln.serving.Go(socket.serve)
			}
		}
	}
	closeExcept(g.server.listeners, g.bindings)
	g.server.current, g.server.listeners = g, g.bindings
}

// enter reports false if the generation has ended. One that is draining still takes a client
// that was accepted just before.
func (g *Generation) enter(s *streamcore.Session) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.draining && len(g.sessions) == 0 {
		return false
	}
	g.sessions[s] = struct{}{}
	return true
}

func (g *Generation) run(s *streamcore.Session) {
	s.Run()
	if s.Datagrams != nil {
		s.Datagrams.Detach()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, s)
	if g.draining && len(g.sessions) == 0 {
		close(g.idle)
	}
}

// Drain lets the sessions run to their end. If no generation has replaced this one, it also
// closes the listeners.
func (g *Generation) Drain() {
	if s := g.server; s.current == g {
		closeExcept(s.listeners, nil)
		s.current, s.listeners = nil, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.draining {
		return
	}
	g.draining = true
	close(g.retired)
	if len(g.sessions) == 0 {
		close(g.idle)
	}
}

// Wait returns, after Drain, when the generation's sessions have ended or ctx has.
func (g *Generation) Wait(ctx context.Context) {
	select {
	case <-g.idle:
	case <-ctx.Done():
	}
}

// Close cuts off the sessions that are left.
func (g *Generation) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for s := range g.sessions {
		s.Interrupt()
	}
}
