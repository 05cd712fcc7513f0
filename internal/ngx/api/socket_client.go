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
	s, c := new(TCPSocket), CallerOf(L)
	object := class.NewTable(s, class.Metatable(L, methods))
	_, holder := class.InTable(object)
	s.Attach(stream, SocketSettings.Of(c.env().Scope()))
	s.claim(c, s, holder)
	return object
}
