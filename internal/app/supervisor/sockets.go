package supervisor

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"gateway/internal/sys/hostio"
)

// listener is the sockets of one address. Under reuseport there is one for each worker,
// as in nginx. An nginx that took over would otherwise open more, and a rollback
// would reset the connections that wait on those.
type listener struct {
	spec      hostio.ListenSpec
	sockets   []descriptor
	inherited bool
}

func openListener(spec hostio.ListenSpec, workers int) (*listener, error) {
	l := &listener{spec: spec}
	for len(l.sockets) == 0 || spec.ReusePort && spec.Path == "" && len(l.sockets) < workers {
		var socket descriptor
		file, err := hostio.Direct{}.Listen(spec)
		if err == nil {
			socket, err = hold(file)
		}
		if err != nil {
			l.close()
			return nil, err
		}
		l.sockets = append(l.sockets, socket)
	}
	return l, nil
}

func (l *listener) close() {
	for _, socket := range l.sockets {
		socket.close()
	}
}

func (s *supervisor) namesSocket(key string) bool {
	return slices.ContainsFunc(s.plans(), func(p *plan) bool {
		return slices.ContainsFunc(p.settings.Sockets, func(spec hostio.ListenSpec) bool { return spec.Key() == key })
	})
}

// listen gives c the socket in the given place among those of an address.
func (s *supervisor) listen(c *process, spec hostio.ListenSpec, place int) reply {
	l := s.listeners[spec.Key()]
	if l == nil {
		if c.loading == nil || !slices.Contains(c.loading.settings.Sockets, spec) {
			return failed(fmt.Errorf("bind() to %s failed: %w", spec, errNotNamed))
		}
		var err error
		l, err = openListener(spec, c.loading.settings.Workers)
		if err != nil {
			return failed(err)
		}
		s.listeners[spec.Key()] = l
	}
	if place < 0 || place >= len(l.sockets) {
		return failed(errOutOfTurn)
	}
	if l.inherited && s.extends(c) {
		if err := spec.Adopt(int(l.sockets[place])); err != nil {
			return failed(err)
		}
	}
	r := l.sockets[place].lend(spec.String())
	r.More = place+1 < len(l.sockets)
	return r
}

// checkDistinct fails as binding an address twice would, since listen hands one socket to both.
func checkDistinct(specs []hostio.ListenSpec) error {
	seen := map[string]bool{}
	for _, spec := range specs {
		if seen[spec.Key()] {
			return &hostio.Error{Call: "bind() to " + spec.String(), Err: syscall.EADDRINUSE}
		}
		seen[spec.Key()] = true
	}
	return nil
}

// closeSockets closes all but those that are kept. As in nginx, a Unix socket's
// file stays while the other side of an upgrade may use it.
func (s *supervisor) closeSockets(kept func(key string) bool) {
	for key, l := range s.listeners {
		if kept(key) {
			continue
		}
		l.close()
		if l.spec.Path != "" && s.successor == nil && !(l.inherited && s.predecessorRuns()) {
			_ = os.Remove(l.spec.Path) // The next start says if it is in the way.
		}
		delete(s.listeners, key)
	}
}

// closeSocketsIfDone refuses new connections once nobody here will accept them.
func (s *supervisor) closeSocketsIfDone() {
	if s.leaving && (s.child == nil || s.child.draining) {
		s.stopStandby()
		s.closeSockets(func(string) bool { return false })
	}
}
