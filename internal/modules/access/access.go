// Package access is nginx's access modules: allow and deny. It judges a request or a stream
// by its client address alone.
package access

import (
	"net/netip"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/stream/streamcore"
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
	const anywhere = conf.AnyHTTP | conf.LimitExcept | streamcore.Anywhere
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

// match returns the first rule for an address, or nil.
func (c *settings) match(addr netip.Addr) *rule {
	addr = addr.Unmap().WithZone("")
	for i := range c.rules {
		if u := &c.rules[i]; u.all || u.unix && !addr.IsValid() || u.network.Contains(addr) {
			return u
		}
	}
	return nil
}

const forbidden = "access forbidden by rule"

func (c *settings) judge(r *httpcore.Request) httpcore.Result {
	switch u := c.match(r.Remote.Addr()); {
	case u == nil:
		return httpcore.Next
	case !u.deny:
		return httpcore.Allow
	case !r.SatisfyAny():
		r.Logf(errlog.Error, forbidden)
	}
	return httpcore.Status(403)
}

// StreamModule applies the directives of Module to streams.
func StreamModule() *config.Module {
	return &config.Module{Name: "stream_access", Protocol: conf.Stream, Attach: func(_ *config.Loader, s *config.Scope) error {
		if c := key.Of(s); c.rules != nil {
			streamcore.ScopeOf(s).Handle(streamcore.Access, c.judgeStream)
		}
		return nil
	}}
}

func (c *settings) judgeStream(s *streamcore.Session) streamcore.Status {
	if u := c.match(s.Remote.Addr()); u != nil && u.deny {
		s.Logf(errlog.Error, forbidden)
		return streamcore.Forbidden
	}
	return streamcore.Next
}
