package httpcore

import (
	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
)

// VirtualServer is a server block.
type VirtualServer struct {
	inbound.Server
	Scope *Scope
	// CheckTLS, if set, judges a request's TLS connection, such as its client certificate.
	CheckTLS Handler
}

func setServer(l *config.Loader, n *nginxconf.Node) error {
	l.Enter(n, nginxconf.Server, func(block *config.Scope) {
		s := ScopeOf(block)
		s.Server = &VirtualServer{Scope: s}
		s.Server.Begin(block)
	})
	return nil
}
