package ngxssl

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/http"
)

// peerRows give resty.openssl.ssl the certificates that a peer sent, or nil without TLS.
func peerRows() []ngxapi.Row {
	return inModule("resty.openssl.internal.peer", []ngxapi.Row{
		{Name: "of_socket", Fn: func(L *lua.LState) int {
			socket, _ := ngxapi.TCPClass.InTable(L.Get(1))
			if socket == nil {
				return lval.TypeError(L, 1, "socket")
			}
			chain, secure := socket.PeerCertificates()
			if !secure {
				return lval.Return(L, lua.LNil)
			}
			return lval.Return(L, ngxapi.ChainClass.New(chain, lua.LNil))
		}},
		{Name: "of_request", Phases: ngxhttp.WithRequest, Fn: func(L *lua.LState) int {
			state := connectionOf(L).TLS
			if state == nil {
				return lval.Return(L, lua.LNil)
			}
			return lval.Return(L, ngxapi.ChainClass.New(state.PeerCertificates, lua.LNil))
		}},
	})
}
