package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart/lval"
)

var (
	bodySocketClass = lval.NewClass("__req_socket_mt", lval.Shared, (*TCPSocket).visit)
	rawSocketClass  = lval.NewClass("__raw_req_socket_mt", lval.Shared, (*TCPSocket).visit)
)

func bodySocketMethods() lval.Functions {
	return lval.Functions{
		"receive": tcpReceive, "receiveany": tcpReceiveAny, "receiveuntil": tcpReceiveUntil,
		"settimeout": tcpSetTimeout, "settimeouts": tcpSetTimeouts,
	}
}

func rawSocketMethods() lval.Functions {
	methods := bodySocketMethods()
	methods["send"] = tcpSend
	return methods
}

// NewClientSocket returns the object of ngx.req.socket, which reads from the
// session's client. Only a raw one can send.
func NewClientSocket(L *lua.LState, stream cosocket.Stream, raw bool) *lua.LTable {
	class, methods := bodySocketClass, bodySocketMethods
	if raw {
		class, methods = rawSocketClass, rawSocketMethods
	}
	object, _ := attachClient(L, stream, class, methods)
	return object
}

// NewStreamSocket is NewClientSocket for the stream block, whose sockets also have peek and shutdown.
func NewStreamSocket(L *lua.LState, stream cosocket.Stream, peek, shutdown lua.LGFunction) (*lua.LTable, *TCPSocket) {
	return attachClient(L, stream, rawSocketClass, func() lval.Functions {
		methods := rawSocketMethods()
		methods["peek"], methods["shutdown"] = peek, shutdown
		return methods
	})
}

func attachClient(L *lua.LState, stream cosocket.Stream, class *lval.Class[*TCPSocket], methods func() lval.Functions) (*lua.LTable, *TCPSocket) {
	s, c := new(TCPSocket), CallerOf(L)
	object := class.NewTable(s, class.Metatable(L, methods))
	_, holder := class.InTable(object)
	s.Attach(stream, SocketSettings.Of(c.env().Scope()))
	s.claim(c, s, holder)
	return object, s
}

// OwnedSocket returns the socket in argument 1, and raises an error if it is another session's.
func OwnedSocket(L *lua.LState) *TCPSocket {
	s := checkTCP(L)
	s.checkOwner(L, CallerOf(L))
	return s
}

func streamTCPMethods() lval.Functions {
	methods := tcpMethods()
	methods["shutdown"] = Shutdown
	return methods
}

// Shutdown is the shutdown method of a socket in the stream block.
func Shutdown(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object) but seen %d")
	s := OwnedSocket(L)
	if err := s.Busy(false, true); err != nil {
		return lval.Fail(L, err.Error())
	} else if !s.IsOpen() {
		return lval.Fail(L, "closed")
	} else if !s.CanWrite() {
		return lval.Fail(L, "already shutdown")
	}
	if direction := lval.CheckString(L, 2); direction == "" {
		return lval.Fail(L, "pattern is empty")
	} else if direction != "send" {
		lval.ArgError(L, 2, "bad shutdown argument: "+direction)
	}
	s.CloseWrite()
	return lval.Return(L, lval.Int(1))
}
