package ngxssl

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luatls"
)

func ocspRows() []ngxapi.Row {
	return inModule("ngx.ocsp", []ngxapi.Row{
		{Name: "get_ocsp_responder_from_der_chain", Fn: func(L *lua.LState) int {
			url, err := luatls.OCSPResponder(checkBytes(L, 1))
			return pushBytes(L, []byte(url), err)
		}},
		{Name: "create_ocsp_request", Fn: converting(luatls.OCSPRequest)},
		{Name: "validate_ocsp_response", Fn: func(L *lua.LState) int {
			return lval.ReturnOr(L, lua.LTrue, luatls.CheckOCSP(checkBytes(L, 1), checkBytes(L, 2)))
		}},
		{Name: "set_ocsp_status_resp", Phases: choosing, Fn: setStaple},
	})
}

func setStaple(L *lua.LState) int {
	const statusRequest = 5 // the extension by which a client asks for it
	n := negotiationOf(L)
	n.Staple = checkBytes(L, 1)
	if !slices.Contains(n.Hello.Extensions, statusRequest) {
		return lval.Return(L, lua.LTrue, lua.LString("no status req"))
	}
	return lval.Return(L, lua.LTrue)
}
