package httpcore

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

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

func parseListenAddress(n *nginxconf.Node) ([]hostio.ListenSpec, error) {
	text := n.Args[0]
	bad := func(what string) error { return n.Errorf(`%s in "%s" of the "listen" directive`, what, text) }
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		if path == "" {
			return nil, bad("no path in the unix domain socket")
		}
		return []hostio.ListenSpec{{Path: path}}, nil
	}
	host, portText := text, "80"
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		host, portText = text[:colon], text[colon+1:]
	} else if _, ok := nginxconf.ParseNumber(text); ok {
		host, portText = "*", text
	}
	port, ok := nginxconf.ParseNumber(portText)
	if !ok || port < 1 || port > 65535 {
		return nil, bad("invalid port")
	}
	ips, problem := lookupListenHost(host)
	if problem != "" {
		return nil, bad(problem)
	}
	var specs []hostio.ListenSpec
	for _, ip := range ips {
		if spec := (hostio.ListenSpec{Addr: netip.AddrPortFrom(ip.Unmap(), uint16(port))}); !slices.Contains(specs, spec) {
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

func lookupListenHost(host string) (ips []netip.Addr, problem string) {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Is6() == strings.HasPrefix(host, "[") {
		return []netip.Addr{ip}, ""
	}
	switch {
	case host == "*":
		return []netip.Addr{netip.IPv4Unspecified()}, ""
	case host == "":
		return nil, "no host"
	case host[0] == '[':
		return nil, "invalid IPv6 address"
	}
	ips, err := net.DefaultResolver.LookupNetIP(context.Background(), "ip", host)
	if err != nil {
		return nil, "host not found"
	}
	return ips, ""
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
	name, value, _ := strings.Cut(arg, "=")
	sizes := map[string]*int{
		"backlog": &o.spec.Backlog, "rcvbuf": &o.spec.ReceiveBuffer, "sndbuf": &o.spec.SendBuffer, "fastopen": new(int),
	}
	switch {
	case arg == "bind", arg == "deferred":
	case arg == "reuseport":
		o.spec.ReusePort = true
	case arg == "ipv6only=on", arg == "ipv6only=off":
		o.spec.DualStack = value == "off"
	case sizes[name] != nil:
		size, ok := nginxconf.ParseSize(value)
		if !ok || size == 0 {
			return n.Errorf(`invalid %s "%s"`, name, arg)
		}
		*sizes[name] = int(size)
	case name == "so_keepalive":
		if !o.parseKeepAlive(value) {
			return n.Errorf(`invalid so_keepalive value: "%s"`, value)
		}
	case arg == "quic":
		return n.Errorf(`the "quic" parameter is not supported: there is no HTTP/3`)
	default:
		return n.BadParameter(arg)
	}
	return nil
}

func (o *listenOptions) parseKeepAlive(value string) bool {
	o.spec.KeepAlive = value != "off"
	if value == "on" || value == "off" {
		return true
	}
	parts := append(strings.SplitN(value, ":", 3), "", "")
	for i, field := range []*time.Duration{&o.spec.KeepIdle, &o.spec.KeepInterval} {
		var ok bool
		*field, ok = nginxconf.ParseDuration(parts[i])
		if !ok && parts[i] != "" {
			return false
		}
	}
	count, ok := nginxconf.ParseNumber(parts[2])
	o.spec.KeepCount = int(count)
	return (ok || parts[2] == "") && strings.Trim(value, ":") != ""
}

func setListen(l *Loader, n *nginxconf.Node) error {
	l.Scope.Server.listens = true
	specs, err := parseListenAddress(n)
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
		if err := l.listens.add(l.Scope.Server, o, n.Pos); err != nil {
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

func (l *Loader) finishServer(server *VirtualServer) error {
	if server.listens {
		return nil
	}
	port := uint16(8000)
	if os.Getuid() == 0 {
		port = 80
	}
	spec := hostio.ListenSpec{Addr: netip.AddrPortFrom(netip.IPv4Unspecified(), port)}
	return l.listens.add(server, listenOptions{spec: spec}, server.Scope.Pos)
}

// finishListens indexes the server names and groups addresses into sockets.
func finishListens(l *Loader) error {
	wildcards := map[netip.AddrPort]*Socket{}
	for _, a := range l.listens.addresses {
		for _, server := range a.servers {
			a.addNames(l.Config.Log, server)
		}
		if a.TLS && a.Default.TLS == nil && !a.Default.RejectHandshake {
			return &nginxconf.Error{Pos: a.Default.Scope.Pos, Message: `no "ssl_certificate" is defined for the "listen ... ssl" directive`}
		}
		if a.Spec.Addr.Addr().IsUnspecified() {
			wildcards[a.Spec.Addr] = &Socket{Address: a}
		}
	}
	for _, a := range l.listens.addresses {
		wildcard := netip.IPv4Unspecified()
		if a.Spec.Addr.Addr().Is6() {
			wildcard = netip.IPv6Unspecified()
		}
		switch shared := wildcards[netip.AddrPortFrom(wildcard, a.Spec.Addr.Port())]; {
		case shared != nil && shared.Address == a:
			l.Config.Sockets = append(l.Config.Sockets, shared)
		case shared != nil && !a.hasOptions:
			shared.Specific = append(shared.Specific, a)
		default:
			l.Config.Sockets = append(l.Config.Sockets, &Socket{Address: a})
		}
	}
	if l.Config.HTTP != nil && l.Config.HTTP.Core.BodyTempPath == "" && !l.Config.Test {
		// A prefix that cannot be written in is no reason not to start: bodies then spill to the system's folder.
		_ = l.Config.Host.MakeDir(l.Config.Path(bodyTempDir))
	}
	return nil
}
