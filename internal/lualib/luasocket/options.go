package luasocket

import (
	"net/netip"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
)

type option struct {
	level, name int
	flag        bool
}

var options = map[string]option{
	"keepalive": {unix.SOL_SOCKET, unix.SO_KEEPALIVE, true}, "reuseaddr": {unix.SOL_SOCKET, unix.SO_REUSEADDR, true},
	"reuseport": {unix.SOL_SOCKET, unix.SO_REUSEPORT, true}, "broadcast": {unix.SOL_SOCKET, unix.SO_BROADCAST, true},
	"dontroute": {unix.SOL_SOCKET, unix.SO_DONTROUTE, true}, "tcp-nodelay": {unix.IPPROTO_TCP, unix.TCP_NODELAY, true},
	"ipv6-v6only":         {unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, true},
	"ip-multicast-loop":   {unix.IPPROTO_IP, unix.IP_MULTICAST_LOOP, true},
	"ip-multicast-ttl":    {unix.IPPROTO_IP, unix.IP_MULTICAST_TTL, false},
	"recv-buffer-size":    {unix.SOL_SOCKET, unix.SO_RCVBUF, false},
	"send-buffer-size":    {unix.SOL_SOCKET, unix.SO_SNDBUF, false},
	"tcp-keepcnt":         {unix.IPPROTO_TCP, unix.TCP_KEEPCNT, false},
	"tcp-keepintvl":       {unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, false},
	"tcp-keepidle":        {unix.IPPROTO_TCP, keepIdle, false},
	"ipv6-unicast-hops":   {unix.IPPROTO_IPV6, unix.IPV6_UNICAST_HOPS, false},
	"ipv6-multicast-hops": {unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, false},
	"ipv6-multicast-loop": {unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_LOOP, true},
}

func checkOption(L *lua.LState) option {
	name := lval.CheckString(L, 2)
	o, known := options[name]
	if !known {
		lval.ArgError(L, 2, "unsupported option `"+name+"'")
	}
	return o
}

// checkIPv4 takes an option's address, where "*" is any.
func checkIPv4(L *lua.LState, v lua.LValue, name string) [4]byte {
	text, _ := lval.AsString(v)
	if text == "*" {
		return [4]byte{}
	}
	ip, _ := netip.ParseAddr(text)
	if !ip.Is4() {
		lval.ArgError(L, 3, "invalid '"+name+"' ip address")
	}
	return ip.As4()
}

func (s *socket) setMembership(L *lua.LState, name int) error {
	settings := lval.CheckTable(L, 3)
	return unix.SetsockoptIPMreq(s.fd, unix.IPPROTO_IP, name, &unix.IPMreq{
		Multiaddr: checkIPv4(L, lval.GetString(settings, "multiaddr"), "multiaddr"),
		Interface: checkIPv4(L, lval.GetString(settings, "interface"), "interface"),
	})
}

func (s *socket) applyOption(L *lua.LState) error {
	switch lval.CheckString(L, 2) {
	case "linger":
		settings := lval.CheckTable(L, 3)
		seconds, _ := lval.ToNumber(lval.GetString(settings, "timeout"))
		linger := unix.Linger{Onoff: int32(oneIf(lval.Truthy(lval.GetString(settings, "on")))), Linger: int32(seconds)}
		return unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &linger)
	case "ip-add-membership":
		return s.setMembership(L, unix.IP_ADD_MEMBERSHIP)
	case "ip-drop-membership":
		return s.setMembership(L, unix.IP_DROP_MEMBERSHIP)
	case "ip-multicast-if":
		return unix.SetsockoptInet4Addr(s.fd, unix.IPPROTO_IP, unix.IP_MULTICAST_IF, checkIPv4(L, lval.Arg(L, 3), "interface"))
	}
	o := checkOption(L)
	if o.flag {
		return unix.SetsockoptInt(s.fd, o.level, o.name, oneIf(lval.CheckBool(L, 3)))
	}
	return unix.SetsockoptInt(s.fd, o.level, o.name, lval.CheckInt(L, 3))
}

func (s *socket) setOption(L *lua.LState) int {
	if s.applyOption(L) != nil {
		return lval.Fail(L, "setsockopt failed")
	}
	return outcome(L, nil)
}

func oneIf(on bool) int {
	if on {
		return 1
	}
	return 0
}

func (s *socket) readOption(L *lua.LState) (lua.LValue, error) {
	switch lval.CheckString(L, 2) {
	case "linger":
		linger, err := unix.GetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER)
		settings := lval.NewTable(0, 2)
		lval.SetString(settings, "on", lval.Bool(linger.Onoff != 0))
		lval.SetString(settings, "timeout", lval.Int(int(linger.Linger)))
		return settings, err
	case "ip-multicast-if":
		address, err := unix.GetsockoptInet4Addr(s.fd, unix.IPPROTO_IP, unix.IP_MULTICAST_IF)
		return lua.LString(netip.AddrFrom4(address).String()), err
	case "error": // how a connect that did not wait has ended
		errno, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR)
		if errno == 0 {
			return lua.LNil, err
		}
		return lua.LString(describe(unix.Errno(errno))), err
	}
	o := checkOption(L)
	value, err := unix.GetsockoptInt(s.fd, o.level, o.name)
	if o.flag {
		return lval.Bool(value != 0), err
	}
	return lval.Int(value), err
}

func (s *socket) getOption(L *lua.LState) int {
	value, err := s.readOption(L)
	if err != nil {
		return lval.Fail(L, "getsockopt failed")
	}
	return lval.Return(L, value)
}
