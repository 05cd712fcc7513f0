package ssl

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/certcheck"
	"gateway/internal/sys/errlog"
)

// trustFiles are the CA and CRL files read so far, which many servers may name.
type trustFiles struct {
	bundles map[string]*certcheck.Bundle
	crls    map[string][]*certcheck.CRL
}

var trusted = config.NewState[trustFiles]()

func parseOnce[T any](c *config.Config, known *map[string]T, what, path string, parse func([]byte) (T, error)) (T, error) {
	value, ok := (*known)[path]
	if ok || path == "" {
		return value, nil
	}
	text, err := Read(c, what, path)
	if err != nil {
		return value, err
	}
	value, err = parse(text)
	if err != nil {
		return value, fmt.Errorf(`cannot load %s "%.200s": %w`, what, path, err)
	}
	if *known == nil {
		*known = map[string]T{}
	}
	(*known)[path] = value
	return value, nil
}

// LoadBundle reads a CA file while the configuration loads. An empty path gives nil.
func LoadBundle(c *config.Config, path string) (*certcheck.Bundle, error) {
	return parseOnce(c, &trusted.Of(c).bundles, "trusted certificate", path, certcheck.ParseRoots)
}

// LoadCRLs reads a file of revocation lists while the configuration loads. An empty path gives none.
func LoadCRLs(c *config.Config, path string) ([]*certcheck.CRL, error) {
	return parseOnce(c, &trusted.Of(c).crls, "CRL", path, certcheck.ParseCRLs)
}

// loadTrust sets what judges client certificates, and returns the issuers to name
// to clients, or nil. A Lua hook may ask for a certificate with ssl_verify_client off.
func (s *settings) loadTrust(c *config.Config) (named *certcheck.Bundle, err error) {
	s.trust = &certcheck.Trust{Depth: s.depth, Strength: s.strength}
	if s.verify != verifyOff {
		if s.clientCA == "" && s.trustedCA == "" && len(s.certificates) > 0 && s.verify != verifyOptionalNoCA {
			return nil, errors.New("no ssl_client_certificate for ssl_verify_client")
		}
		named, err = LoadBundle(c, s.clientCA)
		if err != nil {
			return nil, err
		}
	}
	unnamed, err := LoadBundle(c, s.trustedCA)
	if err != nil {
		return nil, err
	}
	s.trust.Roots = cmp.Or(named, unnamed)
	if named != nil && unnamed != nil {
		s.trust.Roots = named.With(unnamed)
	}
	s.trust.CRLs, err = LoadCRLs(c, s.crl)
	return named, err
}

// judge checks a connection's client certificate by a server's trust, or by the issuers that a Lua hook set.
func (s *settings) judge(state *httpcore.TLSState) *certcheck.Error {
	trust := *s.trust
	if hooked := state.Trust; hooked != nil {
		trust.Roots = cmp.Or(hooked.Roots, trust.Roots)
		if hooked.Depth >= 0 {
			trust.Depth = hooked.Depth
		}
	}
	return s.verifyBy(&trust, state.PeerCertificates)
}

func (s *settings) verifyBy(trust *certcheck.Trust, peer []*x509.Certificate) *certcheck.Error {
	failure := trust.Verify(peer, x509.ExtKeyUsageClientAuth)
	if failure != nil || s.ocsp.mode == ocspOff {
		return failure
	}
	return s.ocsp.check(s.scope, trust.Chain(peer))
}

// judgeOnce is judge, with its result kept for the connection.
func (s *settings) judgeOnce(state *inbound.TLSState) (failure *certcheck.Error) {
	state.VerifyOnce.Do(func() {
		if err := s.judge(state); err != nil {
			state.Verified = err
		}
	})
	errors.As(state.Verified, &failure)
	return failure
}

// verdict is that of the server that shook hands, which is kept for the connection.
// If the request is for another server that verifies clients, that one must agree.
// nginx does not ask it, and so lets in the clients of the default server's CA.
func verdict(r *httpcore.Request) (failure *certcheck.Error) {
	state := r.Conn.TLS
	first, own := judgeFor(r.Address, state.Server), judgeFor(r.Address, r.Scope.Server.Base())
	failure = first.judgeOnce(state)
	if own.verify == verifyOff || own.sameTrust(first) || failure != nil && !failure.UnknownIssuer() {
		return failure
	}
	return cmp.Or(own.verifyBy(own.trust, state.PeerCertificates), failure)
}

// judgeFor is the server's settings or, if it has neither certificate nor CA, the default server's.
func judgeFor(address *httpcore.Address, server *inbound.Server) *settings {
	if s := key.Of(server.Block); server.TLS != nil || s.trust.Roots != nil {
		return s
	}
	return key.Of(address.Default.Scope.Scope)
}

func (s *settings) sameTrust(other *settings) bool {
	return s == other || other.verify != verifyOff && s.clientCA == other.clientCA && s.trustedCA == other.trustedCA &&
		s.crl == other.crl && s.depth == other.depth && s.strength == other.strength && s.ocsp == other.ocsp
}

func (s *settings) checkClient(r *httpcore.Request) httpcore.Result {
	state := r.Conn.TLS
	if state.Server != r.Scope.Server.Base() && namedAServer(r.Address, state.ServerName) {
		r.Logf(errlog.Info, "client attempted to request the server name different from the one that was negotiated")
		return httpcore.Status(421)
	}
	switch {
	case admits(s, r, verdict):
		return httpcore.Next
	case len(state.PeerCertificates) == 0:
		return httpcore.Status(httpcore.StatusNoCertificate)
	}
	return httpcore.Status(httpcore.StatusCertificate)
}

// admits applies ssl_verify_client, which is not off, and logs a refusal.
func admits[S inbound.Session](s *settings, r S, verdict func(S) *certcheck.Error) bool {
	if len(r.Connection().TLS.PeerCertificates) == 0 {
		if s.verify == verifyOn {
			r.Logf(errlog.Info, "client sent no required SSL certificate")
		}
		return s.verify != verifyOn
	}
	if failure := verdict(r); failure != nil && (s.verify != verifyOptionalNoCA || !failure.UnknownIssuer()) {
		text := failure.Text
		if failure.Code != 0 { // what OCSP found has none
			text = fmt.Sprintf("(%d:%s)", failure.Code, text)
		}
		r.Logf(errlog.Info, "client SSL certificate verify error: %s", text)
		return false
	}
	return true
}

func namedAServer(address *httpcore.Address, serverName string) bool {
	name, ok := inbound.NormalizeHost(serverName)
	_, found := address.Named(name, nil)
	return ok && name != "" && found
}
