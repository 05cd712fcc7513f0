package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// replayConn is a socket with bytes that were read from it put back.
type replayConn struct {
	*netio.Conn
	ahead []byte
	// polling makes Read fail with netio.ErrInterrupted, which TLS survives, in place of waiting.
	polling   bool
	handshake *handshake
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.ahead) > 0 {
		n := copy(p, c.ahead)
		c.ahead = c.ahead[n:]
		if len(c.ahead) == 0 {
			c.ahead = nil
		}
		return n, nil
	}
	if !c.polling {
		return c.Conn.Read(p)
	}
	n, err := c.TryRead(p)
	if n == 0 && err == nil {
		err = netio.ErrInterrupted
	}
	return n, err
}

// handshake is what chooseTLS needs to know, and what it decides.
type handshake struct {
	conn     *conn
	address  *httpcore.Address
	state    httpcore.TLSState
	rejected bool
}

func (x *exchange) handshake(address *httpcore.Address) greeting {
	c := x.conn
	h := &handshake{conn: c, address: address}
	secure := &secureConn{under: replayConn{Conn: c.socket, ahead: x.takeUnread(), handshake: h}}
	secure.Conn = tls.Server(&secure.under, c.listener.server.tls)
	err := secure.Handshake()
	secure.under.handshake = nil
	switch {
	case h.rejected:
		c.logf(address, errlog.Info, "SSL handshaking", "handshake rejected")
	case errors.Is(err, io.EOF):
		c.logf(address, errlog.Info, "SSL handshaking", "peer closed connection in SSL handshake")
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.logf(address, errlog.Info, "SSL handshaking", "client timed out (110: Connection timed out)")
	case err != nil:
		c.logf(address, errlog.Info, "SSL handshaking", "SSL_do_handshake() failed (SSL: %v)", err)
	}
	if err != nil {
		return speaksNothing
	}
	c.secure = secure
	c.info.TLS = &httpcore.TLSState{ConnectionState: secure.ConnectionState(), Server: h.state.Server, Trust: h.state.Trust}
	if c.info.TLS.NegotiatedProtocol == "h2" {
		return speaksHTTP2
	}
	return speaksHTTP1
}

func chooseTLS(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	under, _ := hello.Conn.(*replayConn)
	h := under.handshake
	hooked := &httpcore.Handshake{Hello: hello, Conn: h.conn.info, Scope: h.address.Default.Scope, Gone: under.HungUp}
	if hook := h.address.Default.OnClientHello; hook != nil {
		if err := hook(hooked); err != nil {
			return nil, err
		}
	}
	server := serverOf(h.address, hello.ServerName)
	if server.RejectHandshake {
		// With no certificate and no session, crypto/tls sends nginx's alert, "unrecognized name".
		h.rejected = true
		return &tls.Config{SessionTicketsDisabled: true}, nil
	}
	if err := h.chooseCertificates(server, hooked); err != nil {
		return nil, err
	}
	hooked.Scope = server.Scope
	if server.OnCertificate != nil {
		if err := server.OnCertificate(hooked); err != nil {
			return nil, err
		}
	}
	h.state.Server, h.state.Trust = server, hooked.Trust
	return h.config(server, hooked), nil
}

// config is the TLS configuration of this one handshake.
func (h *handshake) config(server *httpcore.VirtualServer, hooked *httpcore.Handshake) *tls.Config {
	config := &tls.Config{} // with no certificate, which fails the handshake
	if base := cmp.Or(server.TLS, h.address.Default.TLS); base != nil {
		config = base.Clone()
	}
	config.NextProtos = applicationProtocols[1:]
	if h.address.HTTP2 || server.Scope.Core.HTTP2 {
		config.NextProtos = applicationProtocols
	}
	policy := server.TLSPolicy.Under(h.address.Default.TLSPolicy)
	config.MinVersion, config.MaxVersion, config.CurvePreferences = policy.Lowest, policy.Highest, policy.Curves
	for _, edit := range hooked.Edits {
		edit(config)
	}
	if hooked.Trust != nil && hooked.Trust.Roots != nil {
		policy.Bind(hooked.Trust.Roots.Digest[:])
	}
	policy.GuardSessions(config, h.conn.listener.server.tls, time.Now)
	return config
}

var applicationProtocols = []string{"h2", "http/1.1", "http/1.0"}

// chooseCertificates evaluates certificate paths that have variables.
func (h *handshake) chooseCertificates(server *httpcore.VirtualServer, hooked *httpcore.Handshake) error {
	if server.TLS == nil {
		server = h.address.Default
	}
	if server.ChooseCertificates == nil {
		return nil
	}
	name := hooked.Hello.ServerName
	if _, ok := httpcore.NormalizeHost(name); !ok {
		name = "" // it is about to become part of a path
	}
	info := *h.conn.info
	info.TLS = &httpcore.TLSState{ConnectionState: tls.ConnectionState{ServerName: name}}
	r := httpcore.NewRequest(&info, h.address, httpcore.NoStream, time.Now())
	defer r.Release()
	r.Scope, r.Action = server.Scope, "SSL handshaking"
	certificates, err := server.ChooseCertificates(r)
	// This goes first, so that a hook's choice of certificate wins.
	hooked.Edits = slices.Insert(hooked.Edits, 0, func(c *tls.Config) { c.Certificates = certificates })
	return err
}

// serverOf is the server that SNI names.
func serverOf(address *httpcore.Address, serverName string) *httpcore.VirtualServer {
	if name, ok := httpcore.NormalizeHost(serverName); ok {
		return address.Server(name, nil)
	}
	return address.Default
}

// adopt carries a TLS connection over to a new configuration, which judges its
// client certificate afresh. It reports whether the configuration was new.
func (c *conn) adopt(g *Generation, address *httpcore.Address) bool {
	old := c.info.TLS
	if old == nil || old.Server.Scope.Config == g.config {
		return false
	}
	info, server := *c.info, serverOf(address, old.ServerName)
	info.TLS = &httpcore.TLSState{ConnectionState: old.ConnectionState, Server: server, Trust: old.Trust}
	c.info = &info
	return true
}
