package supervisor

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"gateway/internal/sys/hostio"
)

// listener is the sockets of one address. It has several only if they were inherited
// from nginx, which opens one for each worker under reuseport.
type listener struct {
	spec      hostio.ListenSpec
	sockets   []descriptor
	inherited bool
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
		file, err := hostio.Direct{}.Listen(spec)
		if err != nil {
			return failed(err)
		}
		socket, err := hold(file)
		if err != nil {
			return failed(err)
		}
		l = &listener{spec: spec, sockets: []descriptor{socket}}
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
		for _, socket := range l.sockets {
			socket.close()
		}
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
