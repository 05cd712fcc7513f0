package httpcore

import (
	"fmt"
	"net/netip"
	"os"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/hostio"
)

// Address is one address of listen directives, with the servers on it.
type Address struct {
	Spec    hostio.ListenSpec
	Default *VirtualServer
	// Pos is the first listen directive for the address.
	Pos                       nginxconf.Pos
	TLS, HTTP2, ProxyProtocol bool

	servers                []*VirtualServer
	names                  nameTable
	hasDefault, hasOptions bool
}

// Servers lists the servers on the address.
func (a *Address) Servers() []*VirtualServer { return a.servers }

// Socket is one listening socket. As in nginx, a wildcard's socket also serves
// the specific addresses on its port.
type Socket struct {
	*Address
	Specific []*Address
}

// For returns the address that a connection to local belongs to.
func (s *Socket) For(local netip.Addr) *Address {
	for _, a := range s.Specific {
		if a.Spec.Addr.Addr() == local {
			return a
		}
	}
	return s.Address
}

type listenTable struct {
	addresses []*Address
	byName    map[string]*Address
}

// listenOptions is the parameters of one listen directive.
type listenOptions struct {
	spec                               hostio.ListenSpec
	isDefault, tls, http2, proxy, bind bool
}

func (o *listenOptions) parse(n *nginxconf.Node, arg string) error {
	flags := map[string]*bool{
		"default_server": &o.isDefault, "default": &o.isDefault, "ssl": &o.tls, "http2": &o.http2, "proxy_protocol": &o.proxy,
	}
	if flag := flags[arg]; flag != nil {
		*flag = true
		return nil
	}
	o.bind = true
	if arg == "quic" {
		return n.Errorf(`the "quic" parameter is not supported: there is no HTTP/3`)
	}
	return config.ListenOption(&o.spec, n, arg)
}

func setListen(l *config.Loader, n *nginxconf.Node) error {
	s := ScopeOf(l.Scope)
	s.Server.listens = true
	specs, err := config.ListenAddresses(n, "80")
	if err != nil {
		return err
	}
	var o listenOptions
	for _, arg := range n.Args[1:] {
		if err := o.parse(n, arg); err != nil {
			return err
		}
	}
	for _, spec := range specs {
		o.spec.Addr, o.spec.Path = spec.Addr, spec.Path
		if err := s.service.listens.add(s.Server, o, n.Pos); err != nil {
			return err
		}
	}
	return nil
}

func (t *listenTable) add(server *VirtualServer, o listenOptions, pos nginxconf.Pos) error {
	name := o.spec.String()
	a := t.byName[name]
	if a == nil {
		if t.byName == nil {
			t.byName = map[string]*Address{}
		}
		a = &Address{Spec: o.spec, Default: server, Pos: pos}
		t.byName[name], t.addresses = a, append(t.addresses, a)
	}
	switch {
	case len(a.servers) > 0 && a.servers[len(a.servers)-1] == server:
		return fmt.Errorf("a duplicate listen %s", name)
	case o.bind && a.hasOptions:
		return fmt.Errorf("duplicate listen options for %s", name)
	case o.isDefault && a.hasDefault:
		return fmt.Errorf("a duplicate default server for %s", name)
	}
	if o.bind {
		a.Spec, a.hasOptions = o.spec, true
	}
	if o.isDefault {
		a.Default, a.hasDefault = server, true
	}
	a.TLS, a.HTTP2, a.ProxyProtocol = a.TLS || o.tls, a.HTTP2 || o.http2, a.ProxyProtocol || o.proxy
	a.servers = append(a.servers, server)
	return nil
}

func (t *listenTable) finishServer(server *VirtualServer) error {
	if server.listens {
		return nil
	}
	if c := server.Scope.Config; c.Mounting != config.NotMounted {
		mounts.Of(c).addAnyPort(server)
		return nil
	}
	port := uint16(8000)
	if os.Getuid() == 0 {
		port = 80
	}
	spec := hostio.ListenSpec{Addr: netip.AddrPortFrom(netip.IPv4Unspecified(), port)}
	return t.add(server, listenOptions{spec: spec}, server.Scope.Pos)
}

// finishListens indexes the server names and groups addresses into sockets.
func finishListens(l *config.Loader) error {
	service, wildcards := ServiceOf(l.Config), map[netip.AddrPort]*Socket{}
	finishMount(l.Config, service.listens.addresses)
	for _, a := range service.listens.addresses {
		for _, server := range a.servers {
			a.addNames(l.Config.Log, server)
		}
		if a.TLS && a.Default.TLS == nil && !a.Default.RejectHandshake && l.Config.Mounting != config.Mounted {
			return &nginxconf.Error{Pos: a.Default.Scope.Pos, Message: `no "ssl_certificate" is defined for the "listen ... ssl" directive`}
		}
		if a.Spec.Addr.Addr().IsUnspecified() {
			wildcards[a.Spec.Addr] = &Socket{Address: a}
		}
	}
	for _, a := range service.listens.addresses {
		wildcard := netip.IPv4Unspecified()
		if a.Spec.Addr.Addr().Is6() {
			wildcard = netip.IPv6Unspecified()
		}
		switch shared := wildcards[netip.AddrPortFrom(wildcard, a.Spec.Addr.Port())]; {
		case shared != nil && shared.Address == a:
			service.Sockets = append(service.Sockets, shared)
		case shared != nil && !a.hasOptions:
			shared.Specific = append(shared.Specific, a)
		default:
			service.Sockets = append(service.Sockets, &Socket{Address: a})
		}
	}
	if http := l.Config.Block(nginxconf.HTTP); http != nil && ScopeOf(http).Core.BodyTempPath == "" && !l.Config.Test {
		// A prefix that cannot be written in is no reason not to start: bodies then spill to the system's folder.
		_ = l.Config.Host.MakeDir(l.Config.Path(bodyTempDir))
	}
	return nil
}
