// Package upstream is HTTP's side of upstreams: the settings that proxy_pass and its like
// share, fetching a reply, and answering the client from one. Groups and tries belong to
// package peers. It knows no wire format, which a Protocol supplies, and no Lua.
package upstream

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/process"
	"gateway/internal/upstream/balance"
	"gateway/internal/upstream/peers"
)

// Groups are the upstreams of the http block.
var Groups = peers.NewFamily(conf.HTTP, conf.Upstream, 80, func(c *config.Config) int { return process.Of(c).WorkerCount() })

// Module returns the module.
func Module() *config.Module {
	rows := append(append(Groups.Directives(), Groups.HTTPDirectives()...), config.Directive{
		Name: "health_check", In: conf.Location, Args: conf.AtLeast(0), Repeat: true, Set: setHealthCheck, Support: conf.Extension,
		Note: "As in NGINX Plus, without match= and type=grpc.",
	})
	return &config.Module{Name: "upstream", Protocol: conf.HTTP, Directives: rows, Variables: variables(), Finish: Groups.Finish}
}

// SetChooser makes a script the balancing method of the upstream block that n stands in. It
// runs before each try, and returns Next to go on, or how the request ends.
func SetChooser(l *config.Loader, n *conf.Node, choose func(*httpcore.Request, *balance.Choice) httpcore.Result) {
	peers.SetScript(l, n, func(s config.Session, choice *balance.Choice) error {
		if result := choose(s.(*httpcore.Request), choice); result != httpcore.Next {
			return ending(result)
		}
		return nil
	})
}
