package inbound

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"gateway/internal/net/certcheck"
	"gateway/internal/net/netio"
	"gateway/internal/net/tlsopt"
)

// Replay is a socket with bytes that were read from it put back.
type Replay struct {
	*netio.Conn
	Ahead []byte
	// Polling makes Read fail with netio.ErrInterrupted, which TLS survives, in place of waiting.
	Polling bool
	choose  func(*tls.ClientHelloInfo) (*tls.Config, error)
}

func (c *Replay) Read(p []byte) (int, error) {
	if len(c.Ahead) > 0 {
		n := copy(p, c.Ahead)
		c.Ahead = c.Ahead[n:]
		if len(c.Ahead) == 0 {
			c.Ahead = nil
		}
		return n, nil
	}
	if !c.Polling {
		return c.Conn.Read(p)
	}
	n, err := c.TryRead(p)
	if n == 0 && err == nil {
		err = netio.ErrInterrupted
	}
	return n, err
}

// Handshake is a TLS handshake in progress, as hooks see it.
type Handshake struct {
	Hello *tls.ClientHelloInfo
	Conn  *Connection
	// Server is the default one until SNI has chosen.
	Server *Server
	// Edits are applied, in order, to a clone of the chosen server's TLS configuration.
	Edits []func(*tls.Config)
	// Trust becomes that of the TLSState. No Roots and a negative Depth stand for the server's.
	Trust *certcheck.Trust
	// Gone reports whether the client has hung up.
	Gone func() bool
}

// Secure is TLS over a client's socket.
type Secure struct {
	*tls.Conn
	Under Replay
}

// NewTicketKeys returns an Acceptor's Keys. Sessions resume for as long as it is kept.
func NewTicketKeys() *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		return hello.Conn.(*Replay).choose(hello)
	}}
}

// Acceptor makes the server's side of one handshake.
type Acceptor[V Virtual] struct {
	Conn    *Connection
	Address *Address[V]
	Keys    *tls.Config
	// Protocols returns a server's choices for ALPN.
	Protocols func(V) []string
	// Choose calls the server's ChooseCertificates, in a session whose TLS is the state given.
	Choose func(V, *TLSState) ([]tls.Certificate, error)

	hooked    Handshake
	rejected  bool
	sessionID func() []byte
	chosen    []tls.Certificate // by variables
}

// Accept shakes hands, and sets Conn.TLS. ahead was read from the socket already. The error
// is worded for the log.
func (a *Acceptor[V]) Accept(socket *netio.Conn, ahead []byte) (*Secure, error) {
	a.hooked = Handshake{Conn: a.Conn, Server: a.Address.Default.Base(), Gone: socket.HungUp}
	secure := &Secure{Under: Replay{Conn: socket, Ahead: ahead, choose: a.choose}}
	secure.Conn = tls.Server(&secure.Under, a.Keys)
	err := secure.Handshake()
	secure.Under.choose = nil
	switch {
	case a.rejected:
		return nil, errors.New("handshake rejected")
	case errors.Is(err, io.EOF):
		return nil, errors.New("peer closed connection in SSL handshake")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errors.New("client timed out (110: Connection timed out)")
	case err != nil:
		return nil, fmt.Errorf("SSL_do_handshake() failed (SSL: %w)", err)
	}
	hello := a.hooked.Hello
	a.Conn.TLS = &TLSState{
		ConnectionState: secure.ConnectionState(), SessionID: a.sessionID(), Server: a.hooked.Server, Trust: a.hooked.Trust,
		Offer: tlsopt.Offer{Ciphers: hello.CipherSuites, Curves: hello.SupportedCurves, Signatures: hello.SignatureSchemes},
	}
	if after := a.hooked.Server.AfterHandshake; after != nil {
		after(a.Conn.TLS)
	}
	return secure, nil
}

func (a *Acceptor[V]) choose(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	hooked := &a.hooked
	hooked.Hello = hello
	if hook := hooked.Server.OnClientHello; hook != nil {
		if err := hook(hooked); err != nil {
			return nil, err
		}
	}
	server := a.Address.ServerOfSNI(hello.ServerName)
	hooked.Server = server.Base()
	if hooked.Server.RejectHandshake {
		// With no certificate and no session, crypto/tls sends nginx's alert, "unrecognized name".
		a.rejected = true
		return &tls.Config{SessionTicketsDisabled: true}, nil
	}
	if err := a.chooseCertificates(server); err != nil {
		return nil, err
	}
	if hook := hooked.Server.OnCertificate; hook != nil {
		if err := hook(hooked); err != nil {
			return nil, err
		}
	}
	return a.config(server), nil
}

// config is the TLS configuration of this one handshake.
func (a *Acceptor[V]) config(server V) *tls.Config {
	hooked, usual := &a.hooked, a.Address.Default.Base()
	config := &tls.Config{} // with no certificate, which fails the handshake
	owner := hooked.Server
	if owner.TLS == nil {
		owner = usual
	}
	if owner.TLS != nil {
		config = owner.TLS.Clone()
	}
	var renewed []tls.Certificate
	if owner.Renewed != nil {
		renewed = owner.Renewed()
	}
	if renewed != nil {
		config.Certificates = renewed
	} else if owner.Stapled != nil {
		config.Certificates = owner.Stapled()
	}
	config.NextProtos = a.Protocols(server)
	policy := hooked.Server.TLSPolicy.Under(usual.TLSPolicy)
	config.MinVersion, config.MaxVersion, config.CurvePreferences = policy.Lowest, policy.Highest, policy.Curves
	for _, edit := range hooked.Edits {
		edit(config)
	}
	if hooked.Trust != nil && hooked.Trust.Roots != nil {
		policy.Bind(hooked.Trust.Roots.Digest[:])
	}
	for _, pair := range slices.Concat(a.chosen, renewed) {
		policy.Bind(pair.Certificate[0])
	}
	a.sessionID = policy.GuardSessions(config, a.Keys, time.Now)
	return config
}

// chooseCertificates evaluates certificate paths that have variables.
func (a *Acceptor[V]) chooseCertificates(server V) error {
	if server.Base().TLS == nil {
		server = a.Address.Default
	}
	if server.Base().ChooseCertificates == nil {
		return nil
	}
	name := a.hooked.Hello.ServerName
	if _, ok := NormalizeHost(name); !ok {
		name = "" // it is about to become part of a path
	}
	certificates, err := a.Choose(server, &TLSState{ConnectionState: tls.ConnectionState{ServerName: name}})
	a.chosen = certificates
	// This goes first, so that a hook's choice of certificate wins.
	a.hooked.Edits = slices.Insert(a.hooked.Edits, 0, func(c *tls.Config) { c.Certificates = certificates })
	return err
}
