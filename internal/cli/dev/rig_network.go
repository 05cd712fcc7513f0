package dev

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"gateway/internal/net/netio"
)

// standInRange has the addresses of names that only a stub backend can answer for.
var standInRange = netip.MustParsePrefix("127.63.128.0/17")

// refusing is an address on which nothing can listen.
var refusing = netip.AddrPortFrom(loopback, 0)

// Listener is a listen directive, and where it is on a Rig.
type Listener struct {
	Asked, Addr         netip.AddrPort
	HTTP, TLS, Datagram bool
}

// Network decides where a Rig's names and addresses lead. Rig.admit refuses what
// no option, listener or stub accounts for.
type Network struct {
	hosts      map[string][]netip.Addr
	allowed    []netio.Addr
	redisPorts []uint16
	redis      *movableRedis

	mu        sync.Mutex
	listeners []Listener
	// sockets has the path in use for each Unix socket of the configuration.
	sockets map[string]string
	// standIns never change once given. spelt has those of names in the configuration.
	standIns map[string]netip.Addr
	spelt    map[string]bool
	// leads has the stubs of each address, latest last. Port 0 stands for any.
	leads map[netip.AddrPort][]netip.AddrPort
}

func newNetwork(opts Options) *Network {
	return &Network{
		hosts: opts.Hosts, allowed: opts.Allowed, redisPorts: []uint16{6379, DefaultRedisPort, opts.RedisPort},
		standIns: map[string]netip.Addr{}, spelt: map[string]bool{}, leads: map[netip.AddrPort][]netip.AddrPort{},
	}
}

// Listeners lists those of the running gateway, HTTP's first.
func (n *Network) Listeners() []Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listeners
}

func (n *Network) setListeners(listeners []Listener) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners = listeners
}

func (n *Network) setSockets(sockets map[string]string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sockets = sockets
}

// socketFor is route for a Unix socket.
func (n *Network) socketFor(path string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if moved, ok := n.sockets["unix:"+path]; ok {
		return strings.TrimPrefix(moved, "unix:")
	}
	return path
}

func isLocalName(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

// answer is DNS for the names that no option gives.
func (n *Network) answer(name string) ([]netip.Addr, int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	ip, known := n.standIns[name]
	for addr, stubs := range n.leads {
		if known && addr.Addr() == ip && len(stubs) > 0 {
			return []netip.Addr{ip}, dns.RcodeSuccess
		}
	}
	switch {
	case n.spelt[name]:
		return []netip.Addr{ip}, dns.RcodeSuccess
	case isLocalName(name):
		return []netip.Addr{loopback}, dns.RcodeSuccess
	}
	return nil, dns.RcodeNameError
}

// lookUpAtLoad lets a configuration that names its backends load before there are stubs for them.
func (n *Network) lookUpAtLoad(name string, _ func(string) ([]netip.Addr, error)) ([]netip.Addr, error) {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if slices.Contains(n.redis.names, name) {
		return []netip.Addr{n.redis.current.Load().ip}, nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	addrs := n.addressesOf(name)
	n.spelt[name] = standInRange.Contains(addrs[0])
	return addrs, nil
}

func (n *Network) addressesOf(host string) []netip.Addr {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}
	}
	switch _, known := n.standIns[host]; {
	case n.hosts[host] != nil:
		return slices.Clone(n.hosts[host])
	case isLocalName(host):
		return []netip.Addr{loopback}
	case !known:
		ip, number := standInRange.Addr().As4(), len(n.standIns)+1
		ip[2], ip[3] = ip[2]|byte(number>>8), byte(number)
		n.standIns[host] = netip.AddrFrom4(ip)
	}
	return []netip.Addr{n.standIns[host]}
}

// Lead sends connections for HOST:PORT, or for any port of HOST, to a stub, until undo is called.
func (n *Network) Lead(target string, stub netip.AddrPort) (undo func(), err error) {
	host, portText, err := net.SplitHostPort(target)
	if err != nil {
		host, portText = strings.Trim(target, "[]"), "0"
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || host == "" || strings.ContainsAny(host, "/ ") {
		return nil, fmt.Errorf(`expected HOST or HOST:PORT, got "%s"`, target)
	} else if slices.Contains(n.redis.names, host) {
		return nil, errors.New(host + " leads to Redis")
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	ips := n.addressesOf(host)
	if port == 0 && slices.Contains(ips, loopback) {
		return nil, errors.New(host + " is this machine, so it needs a port")
	}
	change := func(edit func([]netip.AddrPort) []netip.AddrPort) {
		for _, ip := range ips {
			addr := netip.AddrPortFrom(ip, uint16(port))
			n.leads[addr] = edit(n.leads[addr])
		}
	}
	change(func(stubs []netip.AddrPort) []netip.AddrPort { return append(stubs, stub) })
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		change(func(stubs []netip.AddrPort) []netip.AddrPort {
			return slices.DeleteFunc(stubs, func(other netip.AddrPort) bool { return other == stub })
		})
	}, nil
}

// route returns the address to dial in place of addr.
func (n *Network) route(addr netip.AddrPort) netip.AddrPort {
	ip, port := addr.Addr().Unmap(), addr.Port()
	if redisRange.Contains(ip) {
		return n.redis.redirect(netip.AddrPortFrom(ip, port))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range []uint16{port, 0} {
		if stubs := n.leads[netip.AddrPortFrom(ip, p)]; len(stubs) > 0 {
			return stubs[len(stubs)-1]
		}
	}
	isLocal := (ip.IsLoopback() || ip.IsUnspecified()) && !standInRange.Contains(ip)
	for _, exact := range []bool{true, false} {
		for _, l := range n.listeners {
			if l.Asked.Port() == port && (l.Asked.Addr() == ip || !exact && isLocal && l.Asked.Addr().IsUnspecified()) {
				return l.Addr
			}
		}
	}
	// Port 0 is an absent --redis-port, and also the address that refuses.
	if isLocal && port != 0 && slices.Contains(n.redisPorts, port) {
		return n.redis.redirect(netip.AddrPortFrom(n.redis.current.Load().ip, port))
	}
	return addr
}

// ThrowAwayCertificate returns a self-signed certificate for localhost.
func ThrowAwayCertificate() (tls.Certificate, error) {
	files, err := throwAway()
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(files[throwAwayCertificate], files[throwAwayKey])
}
