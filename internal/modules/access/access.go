// Package access is ngx_http_access_module: allow and deny. It judges a request
// by its client address alone.
package access

import (
	"net/netip"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

type settings struct{ rules []rule }

type rule struct {
	network         netip.Prefix
	all, unix, deny bool
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const anywhere = conf.AnyHTTP | conf.LimitExcept
	return &config.Module{
		Name: "access", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "allow", In: anywhere, Args: conf.Takes(1), Repeat: true, Set: setRule},
			{Name: "deny", In: anywhere, Args: conf.Takes(1), Repeat: true, Set: setRule},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.rules != nil {
				httpcore.ScopeOf(s).Handle(httpcore.Access, c.judge)
			}
			return nil
		},
	}
}

func setRule(l *config.Loader, n *conf.Node) error {
	c, text := key.Of(l.Scope), n.Args[0]
	if l.First(n) && l.Seen("allow") != l.Seen("deny") {
		c.rules = nil
	}
	u := rule{all: text == "all", unix: text == "unix:", deny: n.Name == "deny"}
	var ok bool
	u.network, ok = l.Network(n, text)
	if !ok && !u.all && !u.unix {
		return n.BadParameter(text)
	}
	c.rules = append(c.rules, u)
	return nil
}

func (c *settings) judge(r *httpcore.Request) httpcore.Result {
	addr := r.Remote.Addr().Unmap().WithZone("")
	for i := range c.rules {
		switch u := &c.rules[i]; {
		case !u.all && !(u.unix && !addr.IsValid()) && !u.network.Contains(addr):
		case !u.deny:
			return httpcore.Allow
		default:
			if !r.SatisfyAny() {
				r.Logf(errlog.Error, "access forbidden by rule")
			}
			return httpcore.Status(403)
		}
	}
	return httpcore.Next
}
