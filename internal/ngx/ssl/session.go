package ngxssl

import (
	"encoding/hex"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
)

func sslSessionRows() []ngxapi.Row {
	return inModule("ngx.ssl.session", []ngxapi.Row{
		{Name: "get_session_id", Phases: luahttp.SSLSessionStore.Bit | luahttp.SSLSessionFetch.Bit, Fn: func(L *lua.LState) int {
			return lval.Return(L, lua.LString(hex.EncodeToString(negotiationOf(L).Session.ID)))
		}},
		{
			Name: "get_serialized_session", Phases: luahttp.SSLSessionStore.Bit, Fn: func(L *lua.LState) int {
				serialized, err := negotiationOf(L).Session.State.Bytes()
				return pushBytes(L, serialized, err)
			},
			Support: nginxconf.Partial, Note: "Sessions are shared with other gateways, not with nginx.",
		},
		{Name: "set_serialized_session", Phases: luahttp.SSLSessionFetch.Bit, Fn: func(L *lua.LState) int {
			return lval.ReturnOr(L, lua.LTrue, negotiationOf(L).Session.Restore(checkBytes(L, 1)))
		}},
	})
}
