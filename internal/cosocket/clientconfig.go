package cosocket

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"gateway/internal/net/certcheck"
)

// ClientConfig is for the bundled clients. It trusts lua_ssl_trusted_certificate or, without one, the system's roots.
func (s *TLSSettings) ClientConfig(host string, verify bool) *tls.Config {
	config := &tls.Config{
		ServerName: host, MinVersion: s.MinVersion, MaxVersion: s.MaxVersion, CipherSuites: s.CipherSuites,
		InsecureSkipVerify: !verify || s.Trust.Roots != nil, //nolint:gosec // asked for, or verified below
	}
	if s.Certificate != nil {
		config.Certificates = []tls.Certificate{*s.Certificate}
	}
	if verify {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			trust := &s.Trust
			if trust.Roots == nil {
				trust = trust.Rooted(state.VerifiedChains[0])
			}
			if problem := trust.Verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth); problem != nil {
				return problem
			}
			if !certcheck.MatchesHost(state.PeerCertificates[0], host) {
				return fmt.Errorf("certificate does not match host %q", host)
			}
			return nil
		}
	}
	return config
}
