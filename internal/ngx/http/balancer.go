package ngxhttp

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/upstream/balance"
)

// BalancerChoice is where balancer_by_lua* puts the choice that its script is to fill in.
var BalancerChoice = httpcore.NewLocal[balance.Choice]()

func balancerRows() []ngxapi.Row {
	return ngxapi.BalancerRows(luahttp.Balancer,
		func(L *lua.LState) *balance.Choice { return BalancerChoice.Get(RequestOf(L)) },
		func(L *lua.LState) bool { return optionalEnv(L) != nil && RequestOf(L).Upstream != nil })
}
