package inbound

import (
	"fmt"
	"net/netip"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Address is one address of listen directives, with the servers on it.
type Address[V Virtual] struct {
	Spec    hostio.ListenSpec
	Default V
	// Pos is the first listen directive for the address.
	Pos                       nginxconf.Pos
	TLS, HTTP2, ProxyProtocol bool

	servers                []V
	names                  nameTable[V]
	hasDefault, hasOptions bool
}

// Servers lists the servers on the address.
func (a *Address[V]) Servers() []V { return a.servers }

// AddServer puts a server behind those that listen on the address.
func (a *Address[V]) AddServer(server V) { a.servers = append(a.servers, server) }

// IndexNames readies Server and Named, once all servers have been added.
func (a *Address[V]) IndexNames(log *errlog.Logger) {
	for _, server := range a.servers {
		a.addNames(log, server)
	}
}

// Socket is one listening socket. As in nginx, a wildcard's socket also serves
// the specific addresses on its port.
type Socket[V Virtual] struct {
	*Address[V]
	Specific []*Address[V]
}

// For returns the address that a connection to local belongs to.
func (s *Socket[V]) For(local netip.Addr) *Address[V] {
	for _, a := range s.Specific {
		if a.Spec.Addr.Addr() == local {
			return a
		}
	}
	return s.Address
}

// Listens is the listen directives of one protocol.
type Listens[V Virtual] struct {
	addresses []*Address[V]
	byKey     map[string]*Address[V]
}

// ListenOptions is the parameters of one listen directive.
type ListenOptions struct {
	Spec                       hostio.ListenSpec
	Default, TLS, HTTP2, Proxy bool
	bind                       bool
}

// Parse applies a parameter that every protocol has.
func (o *ListenOptions) Parse(n *nginxconf.Node, arg string) error {
	if flag := map[string]*bool{"default_server": &o.Default, "ssl": &o.TLS, "proxy_protocol": &o.Proxy}[arg]; flag != nil {
		*flag = true
		return nil
	}
	if arg == "multipath" {
		return n.Errorf(`the "multipath" parameter is not supported: there is no Multipath TCP, and its clients fall back to TCP`)
	}
	o.bind = true
	return config.ListenOption(&o.Spec, n, arg)
}

// Add puts a server on the address of each spec.
func (t *Listens[V]) Add(server V, specs []hostio.ListenSpec, o ListenOptions, pos nginxconf.Pos) error {
	server.Base().listens = true
	for _, spec := range specs {
		o.Spec.Addr, o.Spec.Path = spec.Addr, spec.Path
		if o.Spec.Transparent && (o.Spec.Datagram || spec.Path != "") {
			return fmt.Errorf(`"transparent" needs a TCP address, which %s is not`, o.Spec.Key())
		}
		a := t.byKey[o.Spec.Key()]
		if a == nil {
			if t.byKey == nil {
				t.byKey = map[string]*Address[V]{}
			}
			a = &Address[V]{Spec: o.Spec, Default: server, Pos: pos}
			t.byKey[o.Spec.Key()], t.addresses = a, append(t.addresses, a)
		}
		if err := a.add(server, o); err != nil {
			return err
		}
	}
	return nil
}

func (a *Address[V]) add(server V, o ListenOptions) error {
	switch {
	case len(a.servers) > 0 && a.servers[len(a.servers)-1] == server:
		return fmt.Errorf("a duplicate listen %s", a.Spec)
	case o.bind && a.hasOptions:
		return fmt.Errorf("duplicate listen options for %s", a.Spec)
	case o.Default && a.hasDefault:
		return fmt.Errorf("a duplicate default server for %s", a.Spec)
	}
	if o.bind {
		a.Spec, a.hasOptions = o.Spec, true
	}
	if o.Default {
		a.Default, a.hasDefault = server, true
	}
	a.TLS, a.HTTP2, a.ProxyProtocol = a.TLS || o.TLS, a.HTTP2 || o.HTTP2, a.ProxyProtocol || o.Proxy
	a.servers = append(a.servers, server)
	return nil
}

// Addresses lists the addresses, in the order that they were first named.
func (t *Listens[V]) Addresses() []*Address[V] { return t.addresses }

// Sockets indexes the server names and groups the addresses into sockets. Call it once, from Finish.
func (t *Listens[V]) Sockets(c *config.Config) (sockets []*Socket[V], _ error) {
	wildcards := map[string]*Socket[V]{}
	for _, a := range t.addresses {
		a.IndexNames(c.Log)
		if usual := a.Default.Base(); a.TLS && usual.TLS == nil && !usual.RejectHandshake && c.Mounting != config.Mounted {
			return nil, &nginxconf.Error{Pos: usual.Block.Pos, Message: `no "ssl_certificate" is defined for the "listen ... ssl" directive`}
		}
		if a.Spec.Addr.Addr().IsUnspecified() {
			wildcards[a.Spec.Key()] = &Socket[V]{Address: a}
		}
	}
	for _, a := range t.addresses {
		ip := netip.IPv4Unspecified()
		if a.Spec.Addr.Addr().Is6() {
			ip = netip.IPv6Unspecified()
		}
		wildcard := hostio.ListenSpec{Addr: netip.AddrPortFrom(ip, a.Spec.Addr.Port()), Datagram: a.Spec.Datagram}
		switch shared := wildcards[wildcard.Key()]; {
		case shared != nil && shared.Address == a:
			sockets = append(sockets, shared)
		case shared != nil && !a.hasOptions:
			shared.Specific = append(shared.Specific, a)
		default:
			sockets = append(sockets, &Socket[V]{Address: a})
		}
	}
	return sockets, nil
}
