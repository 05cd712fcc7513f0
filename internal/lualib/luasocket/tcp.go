package luasocket

import (
	"bytes"
	"maps"
	"math"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
)

const bufferSize = 8192

func tcpMethods() lval.Functions {
	methods := commonMethods()
	maps.Copy(methods, lval.Functions{
		"connect": method((*socket).connectTCP), "setpeername": method((*socket).connectTCP),
		"bind": method((*socket).bindMethod, master), "listen": method((*socket).listen, master),
		"accept": method((*socket).accept, server), "shutdown": method((*socket).shutdown, client),
		"send": method((*socket).send, client), "receive": method((*socket).receive, client),
		"getstats": method((*socket).stats), "setstats": method((*socket).setStats),
	})
	return methods
}

// dial makes the socket a client even if it fails, since a connect that timed out may yet succeed.
func (s *socket) dial(c call, host, service string) error {
	s.role = client
	return s.tryEach(host, service, admitted(false), func(to unix.Sockaddr) error { return s.connect(c, to) })
}

func (s *socket) connectTCP(L *lua.LState) int {
	return outcome(L, s.dial(s.begin(L), lval.CheckString(L, 2), lval.CheckString(L, 3)))
}

func (s *socket) listen(L *lua.LState) int {
	err := unix.Listen(s.fd, lval.OptInt(L, 2, 32))
	if err == nil {
		s.role = server
	}
	return outcome(L, err)
}

func (s *socket) accept(L *lua.LState) int {
	peer := newSocket(client)
	peer.family = s.family
	err := s.retry(s.begin(L), unix.POLLIN, func() error {
		return peer.adopt(func() (int, error) {
			fd, _, err := unix.Accept(s.fd)
			return fd, err
		})
	})
	if err != nil {
		return outcome(L, err)
	}
	return lval.Return(L, peer.userData(L))
}

func (s *socket) shutdown(L *lua.LState) int {
	how := lval.CheckOption(L, 2, "both", "receive", "send", "both")
	_ = unix.Shutdown(s.fd, [...]int{unix.SHUT_RD, unix.SHUT_WR, unix.SHUT_RDWR}[how]) // LuaSocket reports no failure
	return outcome(L, nil)
}

// send takes a range as string.sub does, and gives the index of the last byte sent.
func (s *socket) send(L *lua.LState) int {
	data := lval.CheckString(L, 2)
	index := func(n, fallback int) int {
		i := lval.OptInt(L, n, fallback)
		if i < 0 {
			return len(data) + i + 1
		}
		return i
	}
	done, last, c := max(index(3, 1), 1)-1, min(index(4, -1), len(data)), s.begin(L)
	for done < last {
		piece := []byte(data[done:min(last, done+8*bufferSize)])
		err := s.retry(c, unix.POLLOUT, func() error {
			n, err := unix.Write(s.fd, piece)
			done, s.sent = done+max(n, 0), s.sent+max(n, 0)
			return err
		})
		if err != nil {
			return outcome(L, err) + lval.Return(L, lval.Int(done))
		}
	}
	return lval.Return(L, lval.Int(done), lua.LNil, lua.LNil)
}

func (s *socket) fill(c call) error {
	buffer := make([]byte, bufferSize)
	return s.retry(c, unix.POLLIN, func() error {
		n, err := unix.Read(s.fd, buffer)
		if n == 0 {
			return errClosed
		}
		s.unread = buffer[:max(n, 0)]
		return err
	})
}

// read appends to text until it has the wanted length or, with line, up to a line's end.
func (s *socket) read(c call, text []byte, wanted int, line bool) ([]byte, error) {
	if wanted == 0 && len(s.unread) == 0 {
		return text, s.fill(c) // scripts ask for nothing to learn whether the peer has closed
	}
	for len(text) < wanted {
		if len(s.unread) == 0 {
			if err := s.fill(c); err != nil {
				return text, err
			}
		}
		piece, ended := s.unread[:min(len(s.unread), wanted-len(text))], false
		used := len(piece)
		if line {
			piece, _, ended = bytes.Cut(piece, []byte("\n"))
			used, piece = len(piece)+oneIf(ended), bytes.ReplaceAll(piece, []byte("\r"), nil)
		}
		lval.CheckAppend(text, len(piece))
		text, s.unread, s.received = append(text, piece...), s.unread[used:], s.received+used
		if ended {
			break
		}
	}
	return text, nil
}

func (s *socket) receive(L *lua.LState) int {
	prefix, wanted, line, all := lval.OptString(L, 3, ""), math.MaxInt, false, false
	if size, isSize := lval.ToNumber(lval.Arg(L, 2)); isSize && size >= 0 {
		wanted = int(min(size, math.MaxInt32))
	} else {
		pattern := lval.OptString(L, 2, "*l")
		line, all = strings.HasPrefix(pattern, "*l"), strings.HasPrefix(pattern, "*a")
		if !line && !all {
			lval.ArgError(L, 2, "invalid receive pattern")
		}
	}
	text, err := s.read(s.begin(L), []byte(prefix), wanted, line)
	if err == nil || all && err == errClosed && len(text) > len(prefix) {
		return lval.Return(L, lua.LString(text), lua.LNil, lua.LNil)
	}
	return outcome(L, err) + lval.Return(L, lua.LString(text))
}
