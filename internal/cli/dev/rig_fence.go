package dev

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gateway/internal/net/netio"
)

// admit is the process's netio.Fence. An address is reached only if this process
// serves it, or an option gives it.
func (r *Rig) admit(asked netio.Addr, datagram bool) (netio.Addr, bool) {
	to, ok := r.destination(asked, datagram)
	if !ok && to.IP != refusing {
		_, _ = r.Log.Write([]byte("gateway test refused " + asked.String() + ", which has no stub and no --allow")) // It cannot fail.
	}
	return to, ok
}

func (r *Rig) destination(addr netio.Addr, datagram bool) (netio.Addr, bool) {
	if !addr.IP.IsValid() {
		addr.Path = r.socketFor(addr.Path)
		return addr, strings.HasPrefix(filepath.Clean(addr.Path), filepath.Clean(r.session.scratch)+"/") || r.isGiven(addr)
	}
	// Most callers have routed the address already.
	if !r.served.has(addr.IP, datagram) {
		addr.IP = r.route(addr.IP)
	}
	return addr, r.served.has(addr.IP, datagram) || r.isGiven(addr)
}

// isGiven reports whether --allow or --host names an address.
func (n *Network) isGiven(addr netio.Addr) bool {
	ip := addr.IP.Addr().Unmap()
	for _, ips := range n.hosts {
		if slices.Contains(ips, ip) {
			return true
		}
	}
	return slices.Contains(n.allowed, netio.Addr{IP: netip.AddrPortFrom(ip, addr.IP.Port()), Path: addr.Path})
}

// ownSockets finds the sockets on which this process serves. It asks the system, so it
// knows those that a spec opens with LuaSocket too, and never one that has been closed.
type ownSockets struct {
	// lastFound has the descriptor that served each address, to try first.
	lastFound sync.Map
}

func (o *ownSockets) has(addr netip.AddrPort, datagram bool) bool {
	if fd, ok := o.lastFound.Load(addr); ok && serves(fd.(int), addr, datagram) {
		return true
	}
	open, _ := os.ReadDir("/dev/fd") // What cannot be listed is refused.
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && serves(fd, addr, datagram) {
			o.lastFound.Store(addr, fd)
			return true
		}
	}
	return false
}

func serves(fd int, addr netip.AddrPort, datagram bool) bool {
	var bound netip.AddrPort
	switch name, _ := unix.Getsockname(fd); name := name.(type) { // Other files have no name.
	case *unix.SockaddrInet4:
		bound = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		bound = netip.AddrPortFrom(netip.AddrFrom16(name.Addr), uint16(name.Port))
	}
	ip := addr.Addr().Unmap()
	isWildcard := bound.Addr().IsUnspecified() && bound.Addr().Is4() == ip.Is4()
	if bound.Port() == 0 || bound.Port() != addr.Port() || !ip.IsLoopback() || bound.Addr() != ip && !isWildcard {
		return false
	}
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	_, noPeer := unix.Getpeername(fd)
	return err == nil && noPeer != nil && (kind == unix.SOCK_DGRAM) == datagram
}
