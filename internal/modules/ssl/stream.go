package ssl

import (
	"slices"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/certcheck"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
)

type streamSettings struct {
	handshakeTimeout time.Duration
	alpn             []string
}

var streamKey = config.NewSettings[streamSettings](nil)

// StreamModule returns what streams have beside the directives of Module.
func StreamModule() *config.Module {
	return &config.Module{
		Name: "stream_ssl", Protocol: conf.Stream, Variables: variables(streamVerdict), Attach: attachStream,
		Directives: []config.Directive{
			streamKey.Duration("ssl_handshake_timeout", streamcore.Anywhere, "60s", func(s *streamSettings) *time.Duration { return &s.handshakeTimeout }),
			{Name: "ssl_alpn", In: streamcore.Anywhere, Args: conf.AtLeast(1), Set: func(l *config.Loader, n *conf.Node) error {
				if slices.ContainsFunc(n.Args, func(name string) bool { return len(name) > 255 }) {
					return n.Fails("protocol too long")
				}
				streamKey.Of(l.Scope).alpn = n.Args
				return nil
			}},
		},
	}
}

func attachStream(l *config.Loader, scope *config.Scope) error {
	if scope.Kind != conf.StreamServer {
		return nil
	}
	streamcore.ScopeOf(scope).Server.ALPN = streamKey.Of(scope).alpn
	streamcore.ScopeOf(scope).Handle(streamcore.SSL, secureStream)
	return attach(l, scope)
}

func secureStream(s *streamcore.Session) streamcore.Status {
	if !s.Address.TLS {
		return streamcore.Next
	}
	if s.Conn.TLS == nil {
		if err := s.Handshake(streamKey.Of(s.Block()).handshakeTimeout); err != nil {
			s.Logf(errlog.Info, "%v", err)
			return streamcore.ServerError
		}
		if s.ChooseServer(s.Conn.TLS.ServerName) {
			return streamcore.Next // this runs again, for that server
		}
	}
	if c := key.Of(s.Block()); c.verify != verifyOff && !admits(c, s, streamVerdict) {
		return streamcore.ServerError
	}
	return streamcore.Next
}

func streamVerdict(s *streamcore.Session) *certcheck.Error {
	return key.Of(s.Conn.TLS.Server.Block).judgeOnce(s.Conn.TLS)
}
