package lua

import (
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/modules/upstream"
	"gateway/internal/ngx/http"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/upstream/balance"
)

var balancers = config.NewSettings[*handler](nil)

func balancerDirectives() []config.Directive {
	return balancerRows(nginxconf.Upstream, func(l *config.Loader, n *nginxconf.Node, h *handler) { upstream.SetChooser(l, n, h.balance) })
}

// balancerRows returns balancer_by_lua for one protocol. use makes the handler its upstream's method.
func balancerRows(in nginxconf.Context, use func(*config.Loader, *nginxconf.Node, *handler)) []config.Directive {
	rows := handlerRows("balancer_by_lua", in, balancers.Of)
	for i := range rows {
		read := rows[i].Set
		rows[i].Set = func(l *config.Loader, n *nginxconf.Node) error {
			err := read(l, n)
			use(l, n, *balancers.Of(l.Scope))
			return err
		}
	}
	return rows
}

// codeBusy is NGX_BUSY, with which a balancer says that it has no peer.
const codeBusy = -3

// balance is for upstream.SetChooser.
func (h *handler) balance(r *httpcore.Request, choice *balance.Choice) httpcore.Result {
	ngxhttp.BalancerChoice.Set(r, choice)
	x, call := h.prepare(r, luahttp.Balancer)
	x.TakeExit() // an earlier phase's
	end := x.Run(&call)
	switch code, _ := x.TakeExit(); {
	case end.Outcome != luart.Returned:
	case code == codeBusy || code == luahttp.CodeDeclined:
		return httpcore.Status(502)
	case code >= 300:
		return httpcore.Status(code)
	case code <= 0 && code != luahttp.CodeError:
		return httpcore.Next
	}
	return httpcore.Status(500)
}
