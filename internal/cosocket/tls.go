package cosocket

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"gateway/internal/net/certcheck"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

var (
	errHandshake    = errors.New("handshake failed")
	errHostMismatch = errors.New("certificate host mismatch")
)

// TLSSettings are the lua_ssl_* directives.
type TLSSettings struct {
	Trust                  certcheck.Trust
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16
	// Certificate is presented unless the script gives one of its own.
	Certificate *tls.Certificate
}

// A Session lets a later handshake resume an earlier one. TLS 1.3 fills it in
// only once the connection has been read from.
type Session struct {
	state atomic.Pointer[tls.ClientSessionState]
}

// sessionLink resumes one session and records the next.
type sessionLink struct{ from, into *Session }

func (l sessionLink) Get(string) (*tls.ClientSessionState, bool) {
	if l.from == nil {
		return nil, false
	}
	state := l.from.state.Load()
	return state, state != nil
}

func (l sessionLink) Put(_ string, state *tls.ClientSessionState) { l.into.state.Store(state) }

// A Handshake is one call of sslhandshake.
type Handshake struct {
	Resume      *Session
	ServerName  string
	Verify      bool
	Certificate *tls.Certificate
}

// StartTLS makes the handshake, unless the connection has made one already. On
// failure the socket is closed.
func (s *Socket) StartTLS(c Caller, h Handshake) (*Session, error) {
	conn := s.conn
	if _, frozen := s.stream.(silence); frozen {
		s.Close()
		c.Failed()
		return nil, ErrTimeout
	}
	if conn == nil || s.in.closed || s.out.closed {
		return nil, ErrClosed
	}
	if err := s.Busy(true, true); err != nil {
		return nil, err
	}
	if !conn.Encrypted() {
		if err := s.handshake(c, conn, h); err != nil {
			s.Close()
			c.Failed()
			s.observed.failed()
			return nil, err
		}
	}
	return conn.session, nil
}

// PeerCertificates returns what the server sent in the handshake, and whether there was one.
func (s *Socket) PeerCertificates() ([]*x509.Certificate, bool) {
	if s.conn == nil || !s.conn.Encrypted() {
		return nil, false
	}
	return s.conn.TLSState().PeerCertificates, true
}

func (s *Socket) handshake(c Caller, conn *conn, h Handshake) (err error) {
	settings := &s.settings.TLS
	conn.session = new(Session)
	layer := conn.StartTLS(&tls.Config{
		ServerName: h.ServerName, MinVersion: settings.MinVersion, MaxVersion: settings.MaxVersion,
		CipherSuites:       settings.CipherSuites,
		ClientSessionCache: sessionLink{h.Resume, conn.session},
		InsecureSkipVerify: true, //nolint:gosec // verified below, with OpenSSL's rules
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			for _, cert := range []*tls.Certificate{h.Certificate, settings.Certificate} {
				if cert != nil {
					return cert, nil
				}
			}
			return &tls.Certificate{}, nil
		},
	})
	// Bytes that came before the handshake are not protected by it.
	s.in.free()
	conn.SetReadTimeout(0)
	conn.SetWriteTimeout(0)
	_ = conn.SetDeadline(time.Now().Add(s.connectTimeout())) // fails only when closed, as the handshake then does
	s.wait(c, &s.connecting, Wait{Op: "TLS handshake with", Peer: conn, Call: newJob(func(ctx context.Context) {
		err = layer.HandshakeContext(ctx)
	})})
	_ = conn.SetDeadline(time.Time{})
	if err != nil {
		conn.peer.Report(err)
		return handshakeFailure(c, err)
	}
	if h.Verify {
		return s.verify(c, layer.ConnectionState().PeerCertificates, h.ServerName)
	}
	return nil
}

func handshakeFailure(c Caller, err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed):
		c.Log(errlog.Error, "peer closed connection in SSL handshake")
	case netio.Errno(err) != 0:
		c.Log(errlog.Error, "peer closed connection in SSL handshake "+errlog.Errno(err))
	case notTLS:
		c.Log(errlog.Error, "SSL_do_handshake() failed (SSL: wrong version number: "+err.Error()+")")
	default:
		c.Log(errlog.Error, "SSL_do_handshake() failed (SSL: "+err.Error()+")")
	}
	return errHandshake
}

func (s *Socket) verify(c Caller, peer []*x509.Certificate, name string) error {
	if problem := s.settings.TLS.Trust.Verify(peer, x509.ExtKeyUsageServerAuth); problem != nil {
		s.logError(c, "lua ssl certificate verify error: ("+problem.Error()+")")
		return problem
	}
	if name != "" && !certcheck.MatchesHost(peer[0], name) {
		s.logError(c, "lua ssl certificate does not match host "+strconv.Quote(name))
		return errHostMismatch
	}
	return nil
}
