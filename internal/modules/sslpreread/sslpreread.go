// Package sslpreread is ngx_stream_ssl_preread_module: it looks at a client's TLS hello, and
// leaves it for the peer. It decrypts nothing.
package sslpreread

import (
	"errors"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/stream/clienthello"
	"gateway/internal/stream/streamcore"
)

var (
	enabled = config.NewSettings[bool](nil)
	hellos  streamcore.Local[clienthello.Hello]
)

var versions = map[uint16]string{0x0002: "SSLv2", 0x0300: "SSLv3", 0x0301: "TLSv1", 0x0302: "TLSv1.1", 0x0303: "TLSv1.2", 0x0304: "TLSv1.3"}

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "stream_ssl_preread", Protocol: conf.Stream,
		Directives: []config.Directive{enabled.Flag("ssl_preread", streamcore.Anywhere, "off", func(on *bool) *bool { return on })},
		Variables: config.Variables[*streamcore.Session]{
			variable("ssl_preread_protocol", func(h *clienthello.Hello) string { return versions[h.Version] }),
			variable("ssl_preread_server_name", func(h *clienthello.Hello) string { return h.ServerName }),
			variable("ssl_preread_alpn_protocols", func(h *clienthello.Hello) string { return strings.Join(h.Protocols, ",") }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if *enabled.Of(s) {
				streamcore.ScopeOf(s).Handle(streamcore.Preread, preread)
			}
			return nil
		},
	}
}

func variable(name string, get func(*clienthello.Hello) string) config.Variable[*streamcore.Session] {
	return config.Variable[*streamcore.Session]{Name: name, Get: func(s *streamcore.Session) (string, bool) {
		if h := hellos.Get(s); h != nil {
			return get(h), true
		}
		return "", false
	}}
}

func preread(s *streamcore.Session) streamcore.Status {
	if s.Socket == nil || hellos.Get(s) != nil {
		return streamcore.Next
	}
	for {
		hello, err := clienthello.Parse(s.Ahead())
		if err == nil {
			hellos.Set(s, &hello)
			if !s.Address.TLS { // or the handshake has chosen
				s.ChooseServer(hello.ServerName)
			}
		}
		if !errors.Is(err, clienthello.ErrIncomplete) {
			return streamcore.Next
		}
		if err := s.Preread(); err != nil {
			return s.PrereadFailure(err)
		}
	}
}
