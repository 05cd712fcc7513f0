package luasocket

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
	"gateway/internal/net/netio"
)

var (
	errNoName    = errors.New("host or service not provided, or not known")
	errNoAnswer  = errors.New("temporary failure in name resolution")
	errNoService = errors.New("service not supported for socket type")
)

var familyNames = map[int]string{unix.AF_UNSPEC: "unspec", unix.AF_INET: "inet", unix.AF_INET6: "inet6"}

func familyOf(ip netip.Addr) int {
	if ip.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// lookUp returns at least one address, of the given family unless that is AF_UNSPEC.
func lookUp(host string, family int) ([]netip.Addr, error) {
	network := map[int]string{unix.AF_UNSPEC: "ip", unix.AF_INET: "ip4", unix.AF_INET6: "ip6"}[family]
	ips, err := net.DefaultResolver.LookupNetIP(context.Background(), network, host)
	var failure *net.DNSError
	if errors.As(err, &failure) && !failure.IsNotFound {
		return nil, errNoAnswer
	}
	if len(ips) == 0 {
		return nil, errNoName
	}
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips, nil
}

func sockaddr(ip netip.Addr, port int) unix.Sockaddr {
	if ip.Is4() {
		return &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	return &unix.SockaddrInet6{Addr: ip.As16(), Port: port}
}

// hostAndPort gives an address as Lua values.
func hostAndPort(address unix.Sockaddr) (host, port lua.LValue) {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return lua.LString(netip.AddrFrom4(a.Addr).String()), lval.Int(a.Port)
	case *unix.SockaddrInet6:
		return lua.LString(netip.AddrFrom16(a.Addr).String()), lval.Int(a.Port)
	}
	return lua.LNil, lua.LNil
}

// tryEach calls use with the addresses of a host until one works, or the time is up. A socket that
// has no descriptor gets a new one for each. choose gives the address to use for each one found.
func (s *socket) tryEach(host, service string, choose func(netip.AddrPort) (netip.AddrPort, error), use func(unix.Sockaddr) error) error {
	port, err := net.LookupPort("tcp", service)
	if err != nil {
		return errNoService
	}
	if host == "*" {
		host = "0.0.0.0"
		if s.family == unix.AF_INET6 {
			host = "::"
		}
	}
	ips, err := lookUp(host, s.family)
	family, fresh := s.family, s.fd == noDescriptor
	for _, ip := range ips {
		var addr netip.AddrPort
		addr, err = choose(netip.AddrPortFrom(ip, uint16(port)))
		if err != nil {
			continue
		}
		if fresh {
			if err := s.open(familyOf(addr.Addr())); err != nil {
				return err
			}
		}
		err = use(sockaddr(addr.Addr(), int(addr.Port())))
		if err == nil || err == errTimeout {
			break
		}
		if fresh {
			s.release()
			s.family = family
		}
	}
	return err
}

// admitted chooses the address of a peer, by the process's fence.
func admitted(datagram bool) func(netip.AddrPort) (netip.AddrPort, error) {
	return func(addr netip.AddrPort) (netip.AddrPort, error) {
		to, err := netio.Admit(netio.Addr{IP: addr}, datagram)
		if err != nil {
			return addr, unix.ECONNREFUSED
		}
		return to.IP, nil
	}
}

func (s *socket) bind(host, service string) error {
	asGiven := func(addr netip.AddrPort) (netip.AddrPort, error) { return addr, nil }
	return s.tryEach(host, service, asGiven, func(to unix.Sockaddr) error { return unix.Bind(s.fd, to) })
}

func dnsFunctions() lval.Functions {
	return lval.Functions{
		"toip": toIP, "tohostname": toHostName, "getaddrinfo": getAddrInfo, "getnameinfo": getNameInfo,
		"gethostname": func(L *lua.LState) int {
			var names unix.Utsname
			err := unix.Uname(&names)
			return lval.ReturnOr(L, lua.LString(unix.ByteSliceToString(names.Nodename[:])), err)
		},
	}
}

func getAddrInfo(L *lua.LState) int {
	ips, err := lookUp(lval.CheckString(L, 1), unix.AF_UNSPEC)
	list := lval.NewTable(len(ips), 0)
	for _, ip := range ips {
		entry := lval.NewTable(0, 2)
		lval.SetString(entry, "family", lua.LString(familyNames[familyOf(ip)]))
		lval.SetString(entry, "addr", lua.LString(ip.String()))
		lval.Append(list, entry)
	}
	return lval.ReturnOr(L, list, err)
}

// nameOf returns the name of an address, or else the address.
func nameOf(ip netip.Addr) (name string, found bool) {
	names, _ := net.LookupAddr(ip.String())
	if len(names) == 0 {
		return ip.String(), false
	}
	return strings.TrimSuffix(names[0], "."), true
}

// hostEntry is the second result of toip and tohostname. It is nil for an unknown host.
func hostEntry(host string, needsName bool) *lua.LTable {
	ips, err := lookUp(host, unix.AF_INET)
	if err != nil {
		return nil
	}
	if ip, err := netip.ParseAddr(host); err == nil && needsName {
		name, found := nameOf(ip)
		if !found {
			return nil
		}
		host = name
	}
	entry, list := lval.NewTable(0, 3), lval.NewTable(len(ips), 0)
	for _, ip := range ips {
		lval.Append(list, lua.LString(ip.String()))
	}
	lval.SetString(entry, "name", lua.LString(host))
	lval.SetString(entry, "alias", lval.NewTable(0, 0))
	lval.SetString(entry, "ip", list)
	return entry
}

func toIP(L *lua.LState) int {
	entry := hostEntry(lval.CheckString(L, 1), false)
	if entry == nil {
		return lval.Fail(L, "host not found")
	}
	return lval.Return(L, lval.Index(L, lval.GetString(entry, "ip"), lval.Int(1)), entry)
}

func toHostName(L *lua.LState) int {
	entry := hostEntry(lval.CheckString(L, 1), true)
	if entry == nil {
		return lval.Fail(L, "host not found")
	}
	return lval.Return(L, lval.GetString(entry, "name"), entry)
}

// getNameInfo gives a service as its number.
func getNameInfo(L *lua.LState) int {
	ips, err := lookUp(lval.CheckString(L, 1), unix.AF_UNSPEC)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	names := lval.NewTable(len(ips), 0)
	for _, ip := range ips {
		name, _ := nameOf(ip)
		lval.Append(names, lua.LString(name))
	}
	if lval.IsNil(lval.Arg(L, 2)) {
		return lval.Return(L, names)
	}
	port, err := net.LookupPort("tcp", lval.CheckString(L, 2))
	if err != nil {
		return lval.Fail(L, errNoService.Error())
	}
	return lval.Return(L, names, lua.LString(strconv.Itoa(port)))
}
