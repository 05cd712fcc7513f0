package dev

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"gateway/internal/app"
	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/process"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/hostio"
)

const (
	firstOpenPort = 1024
	portShift     = 8000
	// maxTries bounds the search for a free port.
	maxTries = 100
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// placement gives a configuration's listeners addresses that can be bound here.
type placement struct {
	*Session
	// datagram is set for UDP, whose ports are its own.
	datagram bool
	// held are the running configuration's, which a reload takes over.
	held map[netip.AddrPort]bool
	// named are the ports that the configuration asks for, which a moved listener keeps off.
	named map[uint16]bool
	taken map[netip.AddrPort]bool
}

func (s *Session) placeListeners(cfg *config.Config) (err error) {
	tcp, udp := s.newPlacement(cfg, false), s.newPlacement(cfg, true)
	http, streams := httpcore.ServiceOf(cfg), streamcore.ServiceOf(cfg)
	http.Sockets, err = placeSockets(tcp, udp, http.Sockets)
	if err != nil {
		return err
	}
	streams.Sockets, err = placeSockets(tcp, udp, streams.Sockets)
	if err != nil {
		return err
	}
	return tcp.placeStatus(process.Of(cfg).Status)
}

func (s *Session) newPlacement(cfg *config.Config, datagram bool) placement {
	p := placement{s, datagram, map[netip.AddrPort]bool{}, map[uint16]bool{}, map[netip.AddrPort]bool{}}
	if running := s.Gateway.Config(); running != nil {
		for _, spec := range app.ListenSpecs(running) {
			p.held[spec.Addr] = p.held[spec.Addr] || spec.Datagram == datagram
		}
	}
	for _, spec := range app.ListenSpecs(cfg) {
		p.named[cmp.Or(s.opts.Ports[spec.Addr.Port()], spec.Addr.Port())] = true
	}
	return p
}

func placeSockets[V inbound.Virtual](tcp, udp placement, sockets []*inbound.Socket[V]) (placed []*inbound.Socket[V], _ error) {
	for _, socket := range separate(sockets) {
		p := tcp
		if socket.Spec.Datagram {
			p = udp
		}
		if socket.Spec.Path == "" {
			ip, ok := addressFor(p, socket, sockets)
			if !ok {
				continue
			}
			if err := p.place(&socket.Spec, ip); err != nil {
				return nil, err
			}
		}
		placed = append(placed, socket)
	}
	return placed, nil
}

// separate gives a socket of its own to each address that shared a wildcard's,
// where no connection to loopback would match it.
func separate[V inbound.Virtual](sockets []*inbound.Socket[V]) []*inbound.Socket[V] {
	all := slices.Clone(sockets)
	for _, socket := range sockets {
		socket.Specific = slices.DeleteFunc(socket.Specific, func(a *inbound.Address[V]) bool {
			apart := a.Spec.Addr.Addr() != loopback && a.Spec.Addr.Addr() != netip.IPv6Loopback()
			if apart {
				all = append(all, &inbound.Socket[V]{Address: a})
			}
			return apart
		})
	}
	return all
}

// addressFor reports false for an IPv6 listener that cannot be had, if IPv4 serves its port.
func addressFor[V inbound.Virtual](p placement, socket *inbound.Socket[V], all []*inbound.Socket[V]) (netip.Addr, bool) {
	asked, bind := socket.Spec.Addr, cmp.Or(p.opts.Bind, loopback)
	ip := bind
	switch {
	case asked.Addr().IsLoopback():
		ip = asked.Addr()
	case asked.Addr().Is4() || socket.Spec.DualStack:
	case bind == loopback:
		ip = netip.IPv6Loopback()
	case bind.IsUnspecified():
		ip = netip.IPv6Unspecified()
	}
	if ip != bind && p.try(netip.AddrPortFrom(ip, 0)) != nil {
		ip = bind
		if asked.Addr().IsLoopback() {
			ip = loopback
		}
	}
	hasTwin := slices.ContainsFunc(all, func(other *inbound.Socket[V]) bool {
		return other != socket && other.Default == socket.Default && p.taken[other.Spec.Addr] && other.TLS == socket.TLS && other.Spec.Addr.Addr() == ip
	})
	if asked.Addr().Is6() && ip.Is4() && hasTwin {
		p.terminal.adjusted("listen " + asked.String() + " is left out")
		return ip, false
	}
	return ip, true
}

func (p placement) place(spec *hostio.ListenSpec, ip netip.Addr) error {
	asked := spec.Addr
	port, why := cmp.Or(p.opts.Ports[asked.Port()], asked.Port()), ""
	if port < firstOpenPort && errors.Is(p.try(netip.AddrPortFrom(ip, port)), syscall.EACCES) {
		why = fmt.Sprintf(", since port %d needs privileges", port)
		port += portShift
		if p.named[port] {
			port = p.spare(ip, port)
		}
	}
	// Two addresses of the production machine may have become one.
	if p.taken[netip.AddrPortFrom(ip, port)] {
		port = p.spare(ip, port)
	}
	addr := netip.AddrPortFrom(ip, port)
	if err := p.try(addr); errors.Is(err, syscall.EADDRINUSE) {
		return inUse(addr, fmt.Sprintf("--port %d=%d", asked.Port(), p.spare(ip, port)))
	} else if err != nil {
		return err
	}
	if addr != asked {
		p.terminal.adjusted("listen " + asked.String() + " is on " + addr.String() + why)
	}
	// With reuseport, two gateways would share a port in silence. transparent needs privileges.
	spec.Addr, spec.ReusePort, spec.Transparent, p.taken[addr] = addr, false, false, true
	return nil
}

// spare returns the next port that neither the configuration nor another program has.
func (p placement) spare(ip netip.Addr, port uint16) uint16 {
	for range maxTries {
		port = max(port+1, firstOpenPort)
		if addr := netip.AddrPortFrom(ip, port); !p.named[port] && !p.taken[addr] && p.try(addr) == nil {
			break
		}
	}
	return port
}

// placeStatus ignores --bind, since the page has buttons and no password.
func (p placement) placeStatus(spec *hostio.ListenSpec) error {
	if spec == nil || spec.Path != "" {
		return nil
	}
	if hasHost := strings.LastIndexByte(p.opts.Status, ':') > 0; !hasHost && !spec.Addr.Addr().IsLoopback() {
		spec.Addr = netip.AddrPortFrom(loopback, spec.Addr.Port())
	}
	err := p.try(spec.Addr)
	if p.taken[spec.Addr] || errors.Is(err, syscall.EADDRINUSE) {
		return inUse(spec.Addr, fmt.Sprintf("--status %d", p.spare(spec.Addr.Addr(), spec.Addr.Port())))
	}
	return err
}

func (p placement) try(addr netip.AddrPort) error {
	if p.held[addr] {
		return nil
	}

	file, err := hostio.Direct{}.Listen(hostio.ListenSpec{Addr: addr, Datagram: p.datagram})
	if err != nil {
		return err
	}
	return file.Close()
}

func freePortAfter(addr netip.AddrPort) uint16 {
	return placement{}.spare(addr.Addr(), addr.Port())
}

func inUse(addr netip.AddrPort, option string) error {
	return fmt.Errorf("%s is already in use. Stop what listens there (`lsof -i :%d` names it), or add %s", addr, addr.Port(), option)
}
