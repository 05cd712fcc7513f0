package ngxstream

import (
	"cmp"
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/netio"
	"gateway/internal/ngx/api"
)

// datagramSocket is the state of ngx.req.socket in a UDP session.
type datagramSocket struct {
	env         *Env
	timeout     time.Duration
	begun, busy bool
}

var datagramClass = lval.NewClass[*datagramSocket]("__udp_req_socket_mt", lval.Shared, lval.NoValues)

func newDatagramSocket(L *lua.LState, e *Env) *lua.LTable {
	return datagramClass.NewTable(&datagramSocket{env: e}, datagramClass.Metatable(L, func() lval.Functions {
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

func setDatagramTimeout(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "ngx.socket settimeout: expecting at least 2 arguments (including the object) but seen %d")
	checkDatagramSocket(L).timeout = max(ngxapi.Milliseconds(lval.CheckNumber(L, 2)/1000), 0)
	return 0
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

// receiveDatagram returns the datagram that began the session, and then waits for later ones.
func receiveDatagram(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting 1 or 2 arguments (including the object), but got %d")
	d, size := checkDatagramSocket(L), lval.OptInt(L, 2, math.MaxUint16)
	if d.busy {
		return lval.Fail(L, cosocket.ErrBusy.Error())
	}
	datagram, ok := d.env.stream.Ahead(), true
	if d.begun {
		datagram, ok = d.await(ngxapi.CheckPhase(L, responding))
	}
	d.begun = true
	if !ok {
		return lval.Fail(L, "timeout")
	}
	return lval.Return(L, lua.LString(datagram[:max(min(size, len(datagram)), 0)]))
}

func (d *datagramSocket) await(t *luart.Task) (datagram []byte, ok bool) {
	s, stop := d.env.stream, make(signal, 1)
	limit := time.After(cmp.Or(d.timeout, ngxapi.SocketSettings.Of(s.Block()).Read))
	d.busy = true
	defer func() { d.busy = false }()
	t.Wait(luart.Wait{On: stop, Op: "receive from the client", Long: true}, func() {
		for datagram, ok = s.Datagrams.Take(); !ok; datagram, ok = s.Datagrams.Take() {
			select {
			case <-s.Datagrams.Arrived():
			case <-stop:
				return
			case <-limit:
				return
			}
		}
	})
	s.Received.Add(int64(len(datagram)))
	return datagram, ok
}
