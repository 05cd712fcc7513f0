package ngxstream

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/net/netio"
	"gateway/internal/ngx/api"
)

// datagramSocket is the state of ngx.req.socket in a UDP session.
type datagramSocket struct {
	env *Env
	// unread is the rest of the datagram that began the session.
	unread []byte
}

var datagramClass = lval.NewClass[*datagramSocket]("__udp_req_socket_mt", lval.Shared, lval.NoValues)

func newDatagramSocket(L *lua.LState, e *Env) *lua.LTable {
	return datagramClass.NewTable(&datagramSocket{env: e, unread: e.stream.Ahead()}, datagramClass.Metatable(L, func() lval.Functions {
		return lval.Functions{"receive": receiveDatagram, "send": sendDatagram, "settimeout": setDatagramTimeout}
	}))
}

func checkDatagramSocket(L *lua.LState) *datagramSocket {
	d, _ := datagramClass.InTable(lval.CheckTable(L, 1))
	if d == nil || ngxapi.EnvOf(L) != &d.env.Env {
		lval.Error(L, "bad request")
	}
	return d
}

func sendDatagram(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object), but got %d")
	d, buffer := checkDatagramSocket(L), ngxapi.NewSendBuffer()
	defer buffer.Release()
	buffer.AddArgument(L)
	if _, err := d.env.stream.Write(buffer.Bytes); netio.Errno(err) != 0 {
		return lval.Fail(L, netio.Errno(err).Error())
	} else if err != nil {
		return lval.Fail(L, "closed")
	}
	return lval.Return(L, lval.Int(1))
}

// setDatagramTimeout only checks its arguments, since this socket never waits.
func setDatagramTimeout(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "ngx.socket settimeout: expecting at least 2 arguments (including the object) but seen %d")
	checkDatagramSocket(L)
	lval.CheckNumber(L, 2)
	return 0
}

// receiveDatagram reads from the datagram that began the session. Later ones begin other sessions.
func receiveDatagram(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting 1 or 2 arguments (including the object), but got %d")
	d, size := checkDatagramSocket(L), lval.OptInt(L, 2, math.MaxUint16)
	if len(d.unread) == 0 {
		return lval.Fail(L, "no more data")
	}
	if size < 0 || size > len(d.unread) {
		size = len(d.unread)
	}
	part := d.unread[:size]
	d.unread = d.unread[size:]
	return lval.Return(L, lua.LString(part))
}
