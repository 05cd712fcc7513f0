package ngxssl

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart/lval"
	"gateway/internal/net/tlsopt"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/ngx/luatls"
)

func clientHelloRows() []ngxapi.Row {
	phase := luahttp.SSLClientHello.Bit
	number := func(v uint16) lua.LValue { return lval.Int(int(v)) }
	return inModule("ngx.ssl.clienthello", []ngxapi.Row{
		{Name: "get_client_hello_server_name", Phases: phase, Fn: sslServerName},
		{Name: "get_supported_versions", Phases: phase, Fn: func(L *lua.LState) int {
			return pushCodes(L, negotiationOf(L).ListedVersions(), func(v uint16) lua.LValue { return lua.LString(tlsopt.ProtocolName(v)) })
		}},
		{Name: "get_client_hello_ciphers", Phases: phase, Fn: func(L *lua.LState) int {
			return pushCodes(L, luatls.WithoutGrease(negotiationOf(L).Hello.CipherSuites), number)
		}},
		{Name: "get_client_hello_ext_present", Phases: phase, Fn: func(L *lua.LState) int {
			return pushCodes(L, luatls.WithoutGrease(negotiationOf(L).Hello.Extensions), number)
		}},
		{
			Name: "get_client_hello_ext", Phases: phase, Fn: func(L *lua.LState) int {
				content, err := negotiationOf(L).Extension(lval.CheckInt(L, 1))
				return pushBytes(L, content, err)
			},
			Support: nginxconf.Partial, Note: "Only types 0, 10, 11, 13, 16 and 43; others give nil and an error.",
		},
		{Name: "set_protocols", Phases: phase, Fn: setProtocols},
	})
}

// pushCodes returns a list, or nil if it would be empty.
func pushCodes(L *lua.LState, codes []uint16, convert func(uint16) lua.LValue) int {
	if len(codes) == 0 {
		return lval.Return(L, lua.LNil)
	}
	items := make([]lua.LValue, len(codes))
	for i, code := range codes {
		items[i] = convert(code)
	}
	return lval.Return(L, lval.NewList(items))
}

func setProtocols(L *lua.LState) int {
	list := lval.CheckTable(L, 1)
	names := make([]string, lval.Len(list))
	for i := range names {
		names[i], _ = lval.AsString(lval.GetInt(list, i+1)) // any other value is no protocol's name
	}
	lowest, highest, err := tlsopt.Protocols(names)
	if err == nil {
		negotiationOf(L).SetVersions(lowest, highest)
	}
	return lval.ReturnOr(L, lua.LTrue, err)
}
