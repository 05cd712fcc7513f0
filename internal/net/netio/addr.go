package netio

import (
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// Addr is a TCP address or, if IP is not valid, the path of a Unix socket. It can be
// a map key.
type Addr struct {
	IP   netip.AddrPort
	Path string
}

// Network is "tcp" or "unix".
func (a Addr) Network() string {
	if a.IP.IsValid() {
		return "tcp"
	}
	return "unix"
}

// String is the address as nginx writes it: 127.0.0.1:80, [::1]:80 or unix:/path.
func (a Addr) String() string {
	if a.IP.IsValid() {
		return a.IP.String()
	}
	return "unix:" + a.Path
}

// standard converts to the types that users of a net.Conn expect.
func (a Addr) standard() net.Addr {
	if a.IP.IsValid() {
		return net.TCPAddrFromAddrPort(a.IP)
	}
	return &net.UnixAddr{Name: a.Path, Net: "unix"}
}

func (a Addr) sockaddr() (family int, sa unix.Sockaddr) {
	ip, port := a.IP.Addr(), int(a.IP.Port())
	switch {
	case !a.IP.IsValid():
		return unix.AF_UNIX, &unix.SockaddrUnix{Name: a.Path}
	case ip.Is4():
		return unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: ip.As4()}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: ip.As16(), ZoneId: zoneIndex(ip.Zone())}
}

func zoneIndex(zone string) uint32 {
	if zone == "" {
		return 0
	}
	if index, err := strconv.ParseUint(zone, 10, 32); err == nil {
		return uint32(index)
	}
	if link, err := net.InterfaceByName(zone); err == nil {
		return uint32(link.Index)
	}
	return 0
}

func addrOf(sa unix.Sockaddr) Addr {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return Addr{IP: netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))}
	case *unix.SockaddrInet6:
		return Addr{IP: netip.AddrPortFrom(netip.AddrFrom16(sa.Addr), uint16(sa.Port))}
	case *unix.SockaddrUnix:
		if sa.Name != "@" { // how x/sys spells an unnamed socket
			return Addr{Path: sa.Name}
		}
	}
	return Addr{}
}

// Remote is the peer's address. It is not valid for a Unix socket.
func (c *Conn) Remote() netip.AddrPort { return c.remote }

// Local asks the system for this end's address. It is zero after Close.
func (c *Conn) Local() Addr {
	if !c.hold() {
		return Addr{}
	}
	defer c.release()
	sa, err := unix.Getsockname(c.fd)
	if err != nil {
		return Addr{}
	}
	return addrOf(sa)
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.Local().standard() }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return Addr{IP: c.remote}.standard() }
