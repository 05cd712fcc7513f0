package ssl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"gateway/internal/certcheck"
	"gateway/internal/errlog"
	"gateway/internal/httpcore"
)

// loadTrust has the handshake ask for a client certificate. As in nginx, any is
// let through there, so that the request can be refused with a page.
func (s *settings) loadTrust(c *httpcore.Config, config *tls.Config) (err error) {
	if s.clientCA == "" && s.verify != verifyOptionalNoCA {
		return errors.New("no ssl_client_certificate for ssl_verify_client")
	}
	config.ClientAuth, s.trust = tls.RequestClientCert, &certcheck.Trust{Depth: s.depth}
	var roots []byte
	for i, path := range []string{s.clientCA, s.trustedCA} {
		if path == "" {
			continue
		}
		text, err := Read(c, "certificate", path)
		if err != nil {
			return err
		}
		roots = append(append(roots, text...), '\n')
		if s.trust.Roots, err = certcheck.ParseRoots(roots); err != nil {
			return fmt.Errorf(`SSL_CTX_load_verify_locations("%s") failed (%w)`, c.ConfPath(path), err)
		}
		if i == 0 {
			config.ClientCAs = s.trust.Roots
		}
	}
	if s.crl == "" {
		return nil
	}
	text, err := Read(c, "revocation list", s.crl)
	if err == nil {
		s.trust.CRLs, err = certcheck.ParseCRLs(text)
	}
	return err
}

// verdict checks a connection's client certificate once, by the trust of the
// server that shook hands, or by that which a Lua hook set.
func verdict(state *httpcore.TLSState) (failure *certcheck.Error) {
	state.VerifyOnce.Do(func() {
		s := key.Of(state.Server.Scope)
		trust := *cmp.Or(state.Trust, s.trust, new(certcheck.Trust))
		if trust.Depth < 0 {
			trust.Depth = s.depth
		}
		if err := trust.Verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth); err != nil {
			state.Verified = err
		}
	})
	errors.As(state.Verified, &failure)
	return failure
}

// unknownIssuer are the OpenSSL errors that optional_no_ca forgives.
var unknownIssuer = []int{18, 19, 20, 21, 27}

func (s *settings) checkClient(r *httpcore.Request) httpcore.Result {
	state := r.Conn.TLS
	if state.Server != r.Scope.Server {
		// The certificate was asked for, and is judged, by another server's rules.
		r.Logf(errlog.Info, "client attempted to request the server name different from the one that was negotiated")
		return httpcore.Status(421)
	}
	if len(state.PeerCertificates) == 0 {
		if s.verify != verifyOn {
			return httpcore.Next
		}
		r.Logf(errlog.Info, "client sent no required SSL certificate")
		return httpcore.Status(httpcore.StatusNoCertificate)
	}
	if failure := verdict(state); failure != nil && (s.verify != verifyOptionalNoCA || !slices.Contains(unknownIssuer, failure.Code)) {
		r.Logf(errlog.Info, "client SSL certificate verify error: (%d:%s)", failure.Code, failure.Text)
		return httpcore.Status(httpcore.StatusCertificate)
	}
	return httpcore.Next
}
