package backend

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"time"

	"gateway/internal/net/certcheck"
)

// TLS is how connections are encrypted. It does not change once in use.
type TLS struct {
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16
	// SendName turns SNI on.
	SendName bool
	// Trust is nil if the server's certificate is not verified.
	Trust *certcheck.Trust
	// Sessions is nil if sessions are not resumed.
	Sessions tls.ClientSessionCache
}

// CertificateError is a server certificate that failed verification, in the words of nginx's log.
type CertificateError string

func (e CertificateError) Error() string { return string(e) }

// Handshake starts TLS as the key describes it, within timeout. The client's
// certificate may be nil.
func (c *Conn) Handshake(certificate *tls.Certificate, timeout time.Duration) error {
	t := c.Key.TLS
	config := &tls.Config{
		MinVersion: t.MinVersion, MaxVersion: t.MaxVersion, CipherSuites: t.CipherSuites,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection applies OpenSSL's rules instead
		VerifyConnection:   func(state tls.ConnectionState) error { return t.verify(state.PeerCertificates, c.Key.ServerName) },
	}
	if t.SendName {
		config.ServerName = c.Key.ServerName
	}
	if t.Sessions != nil {
		config.ClientSessionCache = sessions{t.Sessions, c.Key.Addr.String() + " " + c.Key.ServerName + " " + c.Key.Identity}
	}
	if certificate != nil {
		// As in OpenSSL, it is sent whichever issuers the server asks for.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
	}
	if c.Key.Protocol != nil {
		config.NextProtos = c.Key.Protocol.ALPN
	}
	if timeout > 0 {
		// Setting a deadline fails only on a closed socket, as the handshake then does.
		_ = c.SetDeadline(time.Now().Add(timeout))
		defer func() { _ = c.SetDeadline(time.Time{}) }()
	}
	return c.StartTLS(config).Handshake()
}

func (t *TLS) verify(chain []*x509.Certificate, name string) error {
	if t.Trust == nil {
		return nil
	}
	if problem := t.Trust.Verify(chain, x509.ExtKeyUsageServerAuth); problem != nil {
		return CertificateError("upstream SSL certificate verify error: (" + strings.Replace(problem.Error(), ": ", ":", 1) + ")")
	}
	if !certcheck.MatchesHost(chain[0], name) {
		return CertificateError(`upstream SSL certificate does not match "` + name + `"`)
	}
	return nil
}

// sessions files a session under its peer. crypto/tls would file it under the server
// name alone, which all the peers of a group share.
type sessions struct {
	cache tls.ClientSessionCache
	key   string
}

func (s sessions) Get(string) (*tls.ClientSessionState, bool)  { return s.cache.Get(s.key) }
func (s sessions) Put(_ string, state *tls.ClientSessionState) { s.cache.Put(s.key, state) }
