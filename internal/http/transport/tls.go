package transport

import (
	"crypto/tls"
	"time"

	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

func (x *exchange) handshake(address *httpcore.Address) greeting {
	c := x.conn
	h := &inbound.Acceptor[*httpcore.VirtualServer]{
		Conn: c.info, Address: address, Keys: c.listener.server.tls,
		Protocols: func(server *httpcore.VirtualServer) []string {
			if address.HTTP2 || server.Scope.Core.HTTP2 {
				return applicationProtocols
			}
			return applicationProtocols[1:]
		},
		Choose: func(server *httpcore.VirtualServer, state *inbound.TLSState) ([]tls.Certificate, error) {
			r := httpcore.NewRequest(c.info.WithTLS(state), address, httpcore.NoStream, time.Now())
			defer r.Release()
			r.Scope, r.Action = server.Scope, "SSL handshaking"
			return server.ChooseCertificates(r)
		},
	}
	secure, err := h.Accept(c.socket, x.takeUnread())
	if err != nil {
		c.logf(address, errlog.Info, "SSL handshaking", "%v", err)
		return speaksNothing
	}
	c.secure = secure
	if c.info.TLS.NegotiatedProtocol == "h2" {
		return speaksHTTP2
	}
	return speaksHTTP1
}

var applicationProtocols = []string{"h2", "http/1.1", "http/1.0"}

// adopt carries a TLS connection over to a new configuration, which judges its
// client certificate afresh. It reports whether the configuration was new.
func (c *conn) adopt(g *Generation, address *httpcore.Address) bool {
	old := c.info.TLS
	if old == nil || old.Server.Block.Config == g.config {
		return false
	}
	server := address.ServerOfSNI(old.ServerName)
	c.info = c.info.WithTLS(&httpcore.TLSState{
		ConnectionState: old.ConnectionState, Offer: old.Offer, SessionID: old.SessionID, Server: server.Base(), Trust: old.Trust,
	})
	return true
}
