package ngxapi

import (
	"math"
	"strconv"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// A udpSocket is the state of an object from ngx.socket.udp.
type udpSocket struct {
	cosocket.Datagram
	socketOwner
}

// TaskEnded implements luart.Cleanup.
func (s *udpSocket) TaskEnded() {
	s.Close()
	s.outlive(s)
}

var udpClass = lval.NewClass[*udpSocket]("__udp_cosocket_mt", lval.Shared, lval.NoValues)

func udpMethods() lval.Functions {
	return lval.Functions{
		"setpeername": udpSetPeer, "bind": udpBind, "send": udpSend, "receive": udpReceive,
		"settimeout": udpSetTimeout, "close": udpClose,
	}
}

func socketUDP(L *lua.LState) int {
	lval.CheckCount(L, 0, 0, "expecting zero arguments, but got %d")
	return lval.Return(L, udpClass.NewTable(new(udpSocket), udpClass.Metatable(L, udpMethods)))
}

func checkUDP(L *lua.LState) (*udpSocket, *lua.LUserData) {
	s, holder := udpClass.InTable(lval.CheckTable(L, 1))
	if s == nil {
		lval.ArgError(L, 1, "not a UDP socket")
	}
	return s, holder
}

// ready returns why the running task cannot use the socket, or nil.
func (s *udpSocket) ready(L *lua.LState, c socketCaller) error {
	s.checkOwner(L, c)
	if s.Busy() {
		return cosocket.ErrBusy
	} else if !s.IsOpen() {
		return cosocket.ErrClosed
	}
	return nil
}

func udpBind(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments, but got %d")
	s, _ := checkUDP(L)
	return checkAddress(L, &s.Local)
}

func udpSetPeer(L *lua.LState) int {
	n := lval.CheckCount(L, 2, 3, "ngx.socket.udp setpeername: expecting 2 or 3 arguments (including the object), but seen %d")
	c := socketCaller{CheckPhase(L, luart.Yieldable)}
	s, holder := checkUDP(L)
	host, port := lval.CheckString(L, 2), 0
	if n == 3 {
		port = lval.CheckInt(L, 3)
		if port < 0 || port > 65535 {
			return lval.Fail(L, "bad port number: "+strconv.Itoa(port))
		}
	}
	s.checkOwner(L, c)
	if s.Busy() {
		return lval.ReturnOr(L, lval.Int(1), cosocket.ErrBusy)
	}
	scope := c.env().Scope()
	s.claim(c, s, holder)
	err := s.SetPeer(c, SocketSettings.Of(scope), scope.Names(), host, uint16(port))
	if err != nil {
		s.disown(s)
	}
	return lval.ReturnOr(L, lval.Int(1), err)
}

func udpSend(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object), but got %d")
	s, _ := checkUDP(L)
	c := CallerOf(L)
	err := c.noteClosed(s.ready(L, c), "send", "")
	if err == nil {
		buffer := NewSendBuffer()
		defer buffer.Release()
		buffer.AddArgument(L)
		err = s.Send(c, buffer.Bytes)
	}
	return lval.ReturnOr(L, lval.Int(1), err)
}

func udpReceive(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting 1 or 2 arguments (including the object), but got %d")
	s, _ := checkUDP(L)
	c := socketCaller{CheckPhase(L, luart.Yieldable)}
	if err := c.noteClosed(s.ready(L, c), "receive", ""); err != nil {
		return lval.Fail(L, err.Error())
	}
	data, err := s.Receive(c, lval.OptInt(L, 2, cosocket.MaxDatagram))
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lua.LString(data))
}

func udpSetTimeout(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "ngx.socket settimeout: expecting at least 2 arguments (including the object) but seen %d")
	s, _ := checkUDP(L)
	ms, _ := lval.ToNumber(L.Get(2))
	s.Timeout = time.Duration(min(max(lval.ToInt(ms), 0), math.MaxInt32)) * time.Millisecond
	return 0
}

func udpClose(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "expecting 1 argument (including the object) but seen %d")
	s, _ := checkUDP(L)
	err := s.ready(L, CallerOf(L))
	if err == nil {
		s.Close()
		s.disown(s)
	}
	return lval.ReturnOr(L, lval.Int(1), err)
}
