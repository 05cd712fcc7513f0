package httpcore

import (
	"net/netip"

	"gateway/internal/config"
	"gateway/internal/sys/hostio"
)

// mountTable is the addresses of a mounted configuration.
type mountTable struct {
	addresses []*Address
	// anyPort has the servers that have no listen directive, or is nil.
	anyPort *Address
}

var mounts = config.NewState[mountTable]()

func (t *mountTable) addAnyPort(server *VirtualServer) {
	if t.anyPort == nil {
		t.anyPort = &Address{Default: server, Pos: server.Scope.Pos, Spec: hostio.ListenSpec{Addr: netip.AddrPortFrom(netip.IPv4Unspecified(), 0)}}
	}
	t.anyPort.AddServer(server)
}

// finishMount puts the servers that have no listen directive on every address, behind its own.
func finishMount(c *config.Config, addresses []*Address) {
	t := mounts.Of(c)
	t.addresses = addresses
	if t.anyPort == nil {
		return
	}
	t.anyPort.IndexNames(c.Log)
	for _, server := range t.anyPort.Servers() {
		for _, a := range addresses {
			a.AddServer(server)
		}
	}
}

// MountedAddress returns the address that a mounted configuration has for a connection
// to local, or to the Unix socket at path. It is nil if no server is meant for it.
func MountedAddress(c *config.Config, local netip.AddrPort, path string) *Address {
	t := mounts.Of(c)
	found := t.anyPort
	for _, a := range t.addresses {
		ip := a.Spec.Addr.Addr()
		if a.Spec.Path == path && a.Spec.Addr == local {
			found = a
			break
		}
		if !ip.IsUnspecified() || a.Spec.Addr.Port() != local.Port() {
			continue
		}
		if ip.Is4() == local.Addr().Is4() || a.Spec.DualStack && ip.Is6() && found == t.anyPort {
			found = a
		}
	}
	if found != nil && found.ProxyProtocol {
		return nil // nginx would refuse a connection that has no PROXY header
	}
	return found
}

// HasRoot reports whether a root or alias directive is in force.
func (s *Scope) HasRoot() bool { return s.Core.root.written }
