package luasocket

import (
	"fmt"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
)

func cloneSocket(s *socket, _ func(lua.LValue) lua.LValue) *socket { return s.forked() }

var (
	tcpClass = lval.NewClass("tcp{any}", cloneSocket, lval.NoValues)
	udpClass = lval.NewClass("udp{any}", cloneSocket, lval.NoValues)
)

func (s *socket) userData(L *lua.LState) lua.LValue {
	if s.isUDP() {
		return udpClass.New(s, udpClass.Metatable(L, udpMethods))
	}
	return tcpClass.New(s, tcpClass.Metatable(L, tcpMethods))
}

// method makes a function for sockets in one of the roles, or in any if none is given.
func method(fn func(*socket, *lua.LState) int, roles ...role) lua.LGFunction {
	return func(L *lua.LState) int {
		s := tcpClass.Check(L, 1)
		if len(roles) > 0 && !slices.Contains(roles, s.role) {
			lval.TypeError(L, 1, string(roles[0]))
		}
		return fn(s, L)
	}
}

func (s *socket) begin(L *lua.LState) call { return newCall(func() { lval.Poll(L) }, s.block, s.total) }

func outcome(L *lua.LState, err error) int {
	if err != nil {
		return lval.Fail(L, describe(err))
	}
	return lval.Return(L, lval.Int(1))
}

func commonMethods() lval.Functions {
	return lval.Functions{
		"__tostring": method(func(s *socket, L *lua.LState) int {
			return lval.Return(L, lua.LString(fmt.Sprintf("%s: %p", s.role, s)))
		}),
		"close": method(func(s *socket, L *lua.LState) int {
			s.release()
			s.closed = true
			return outcome(L, nil)
		}),
		"dirty": method(func(s *socket, L *lua.LState) int { return lval.Return(L, lval.Bool(len(s.unread) > 0)) }),
		"getfd": method(func(s *socket, L *lua.LState) int { return lval.Return(L, lval.Int(s.fd)) }),
		"getfamily": method(func(s *socket, L *lua.LState) int {
			if s.family == unix.AF_INET6 {
				return lval.Return(L, lua.LString("inet6"))
			}
			return lval.Return(L, lua.LString("inet4"))
		}),
		"gettimeout": method(func(s *socket, L *lua.LState) int {
			return lval.Return(L, lua.LNumber(s.block), lua.LNumber(s.total))
		}),
		"settimeout":  method((*socket).setTimeout),
		"getsockname": addressMethod(unix.Getsockname), "getpeername": addressMethod(unix.Getpeername),
		"setoption": method((*socket).setOption), "getoption": method((*socket).getOption),
		"setsockname": method((*socket).bindMethod, master, unconnected),
	}
}

func (s *socket) bindMethod(L *lua.LState) int {
	return outcome(L, s.bind(lval.CheckString(L, 2), lval.CheckString(L, 3)))
}

func (s *socket) setTimeout(L *lua.LState) int {
	switch seconds, mode := lval.OptNumber(L, 2, -1), lval.OptString(L, 3, "b"); {
	case strings.HasPrefix(mode, "b"):
		s.block = seconds
	case strings.HasPrefix(mode, "t"), strings.HasPrefix(mode, "r"):
		s.total = seconds
	default:
		lval.ArgError(L, 3, "invalid timeout mode")
	}
	return outcome(L, nil)
}

func addressMethod(get func(fd int) (unix.Sockaddr, error)) lua.LGFunction {
	return method(func(s *socket, L *lua.LState) int {
		address, err := get(s.fd)
		if err != nil {
			return outcome(L, err)
		}
		host, port := hostAndPort(address)
		return lval.Return(L, host, port, lua.LString(familyNames[s.family]))
	})
}

func (s *socket) stats(L *lua.LState) int {
	return lval.Return(L, lval.Int(s.received), lval.Int(s.sent), lua.LNumber(time.Since(s.born).Seconds()))
}

func (s *socket) setStats(L *lua.LState) int {
	s.received, s.sent = lval.OptInt(L, 2, s.received), lval.OptInt(L, 3, s.sent)
	s.born = time.Now().Add(-time.Duration(lval.OptNumber(L, 4, time.Since(s.born).Seconds()) * float64(time.Second)))
	return outcome(L, nil)
}
