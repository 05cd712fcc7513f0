// Package realip is nginx's realip modules. It replaces a request's or a stream's client
// address with the one that a trusted proxy reports. The connection keeps its own.
package realip

import (
	"net/netip"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/net/cidr"
	"gateway/internal/stream/streamcore"
)

type settings struct {
	trusted              cidr.List
	trustUnix, recursive bool
	header               string
}

var (
	key = config.NewSettings[settings](nil)
	// replaced is set once a request's address has been replaced, which happens only once.
	replaced = httpcore.NewLastingLocal[settings]()
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "realip", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "set_real_ip_from", In: conf.AnyHTTP | streamcore.Anywhere, Args: conf.Takes(1), Repeat: true, Set: setTrusted},
			key.Text("real_ip_header", conf.AnyHTTP, "X-Real-IP", func(c *settings) *string { return &c.header }),
			key.Flag("real_ip_recursive", conf.AnyHTTP, "off", func(c *settings) *bool { return &c.recursive }),
		},
		Variables: variables[*httpcore.Request](),
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.trusted != nil || c.trustUnix {
				httpcore.ScopeOf(s).Handle(httpcore.PostRead, c.replace)
				httpcore.ScopeOf(s).Handle(httpcore.PreAccess, c.replace)
			}
			return nil
		},
	}
}

// StreamModule takes a stream's client from its PROXY protocol header.
func StreamModule() *config.Module {
	return &config.Module{
		Name: "stream_realip", Protocol: conf.Stream, Variables: variables[*streamcore.Session](),
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.trusted != nil || c.trustUnix {
				streamcore.ScopeOf(s).Handle(streamcore.PostAccept, c.replaceInStream)
			}
			return nil
		},
	}
}

func (c *settings) replaceInStream(s *streamcore.Session) streamcore.Status {
	if header := s.Conn.Proxy; header != nil && c.trusts(s.Conn.Remote) {
		s.Remote, s.RemoteText = header.Source, header.Source.Addr().String()
	}
	return streamcore.Next
}

func (c *settings) trusts(client netip.AddrPort) bool {
	return c.trusted.Contains(client.Addr()) || c.trustUnix && !client.IsValid()
}

func variables[S inbound.Session]() config.Variables[S] {
	return config.Variables[S]{
		{Name: "realip_remote_addr", Get: func(s S) (string, bool) { return s.Connection().RemoteText, true }},
		{Name: "realip_remote_port", Get: func(s S) (string, bool) { return inbound.PortText(s.Connection().Remote), true }},
	}
}

func setTrusted(l *config.Loader, n *conf.Node) error {
	c, text := key.Of(l.Scope), n.Args[0]
	if l.First(n) {
		c.trusted, c.trustUnix = nil, false
	}
	if text == "unix:" {
		c.trustUnix = true
		return nil
	}
	if network, ok := l.Network(n, text); ok {
		c.trusted = append(c.trusted, network)
		return nil
	}
	addrs, err := l.Config.Names.LookupAtLoad(text)
	if err != nil {
		return n.Errorf(`host not found in set_real_ip_from "%s"`, text)
	}
	for _, addr := range addrs {
		c.trusted = append(c.trusted, netip.PrefixFrom(addr, addr.BitLen()))
	}
	return nil
}

func (c *settings) replace(r *httpcore.Request) httpcore.Result {
	if !c.trusts(r.Remote) || replaced.Get(r) != nil || r.IsSubrequest() && r.Remote != r.Conn.Remote {
		return httpcore.Next
	}
	if client, ok := c.reported(r); ok {
		r.Remote, r.RemoteText = client, client.Addr().String()
		replaced.Set(r, c)
	}
	return httpcore.Next
}

func (c *settings) reported(r *httpcore.Request) (netip.AddrPort, bool) {
	switch {
	case c.header == "proxy_protocol" && r.Conn.Proxy == nil:
		return netip.AddrPort{}, false
	case c.header == "proxy_protocol":
		return r.Conn.Proxy.Source, true
	case httphead.EqualFold(c.header, "X-Forwarded-For"):
		hops, _ := r.Headers.Join(c.header, ",")
		return c.trusted.Forwarded(hops, c.recursive)
	}
	return c.trusted.Forwarded(r.Headers.Get(c.header), c.recursive)
}
