package luasocket

import (
	"maps"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
)

const maxDatagram = 1 << 16

func udpMethods() lval.Functions {
	methods := commonMethods()
	maps.Copy(methods, lval.Functions{
		"setpeername": method((*socket).setPeer),
		"send":        method((*socket).sendDatagram, connected), "sendto": method((*socket).sendDatagram, unconnected),
		"receive":     method(func(s *socket, L *lua.LState) int { return s.receiveDatagram(L, false) }),
		"receivefrom": method(func(s *socket, L *lua.LState) int { return s.receiveDatagram(L, true) }, unconnected),
	})
	return methods
}

func (s *socket) setPeer(L *lua.LState) int {
	host := lval.CheckString(L, 2)
	if host == "*" {
		return outcome(L, s.disconnect())
	}
	err := s.tryEach(host, lval.CheckString(L, 3), admitted(true), func(to unix.Sockaddr) error { return unix.Connect(s.fd, to) })
	if err == nil {
		s.role = connected
	}
	return outcome(L, err)
}

// disconnect opens the socket again at its address, as Go cannot connect to AF_UNSPEC.
func (s *socket) disconnect() error {
	if s.role != connected {
		return nil
	}
	local, err := unix.Getsockname(s.fd)
	if err != nil {
		return err
	}
	s.release()
	s.role = unconnected
	if err := s.open(s.family); err != nil {
		return err
	}
	return unix.Bind(s.fd, local)
}

func (s *socket) sendDatagram(L *lua.LState) int {
	data, c := []byte(lval.CheckString(L, 2)), s.begin(L)
	send := func(to unix.Sockaddr) error {
		return s.retry(c, unix.POLLOUT, func() error { return unix.Sendto(s.fd, data, 0, to) })
	}
	var err error
	if s.role == connected || s.closed {
		err = send(nil)
	} else {
		err = s.tryEach(lval.CheckString(L, 3), lval.CheckString(L, 4), admitted(true), send)
	}
	if err != nil {
		return outcome(L, err)
	}
	return lval.Return(L, lval.Int(len(data)))
}

func (s *socket) receiveDatagram(L *lua.LState, withSender bool) int {
	data := make([]byte, min(max(lval.OptInt(L, 2, bufferSize), 0), maxDatagram))
	var (
		size int
		from unix.Sockaddr
	)
	err := s.retry(s.begin(L), unix.POLLIN, func() (err error) {
		size, from, err = unix.Recvfrom(s.fd, data, 0)
		return err
	})
	if err != nil {
		return outcome(L, err)
	}
	if !withSender {
		return lval.Return(L, lua.LString(data[:size]))
	}
	host, port := hostAndPort(from)
	return lval.Return(L, lua.LString(data[:size]), host, port)
}
