// Package certcheck verifies a peer's certificates after a TLS handshake, as
// nginx does with OpenSSL: with its depth limit and revocation lists, and with
// its numbers and texts for what is wrong. It opens no files and no sockets.
package certcheck

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Error is one of OpenSSL's X509_V_ERR results.
type Error struct {
	Code int
	Text string
}

func (e *Error) Error() string { return strconv.Itoa(e.Code) + ": " + e.Text }

var (
	errNoCertificate = &Error{1, "unspecified certificate verification error"}
	errNoCRL         = &Error{3, "unable to get certificate CRL"}
	errTooEarly      = &Error{9, "certificate is not yet valid"}
	errExpired       = &Error{10, "certificate has expired"}
	errCRLExpired    = &Error{12, "CRL has expired"}
	errSelfSigned    = &Error{18, "self-signed certificate"}
	errUntrustedRoot = &Error{19, "self-signed certificate in certificate chain"}
	errNoIssuer      = &Error{20, "unable to get local issuer certificate"}
	errUnverifiable  = &Error{21, "unable to verify the first certificate"}
	errTooLong       = &Error{22, "certificate chain too long"}
	errRevoked       = &Error{23, "certificate revoked"}
	errPurpose       = &Error{26, "unsuitable certificate purpose"}
	errRejected      = &Error{28, "certificate rejected"}
)

// Trust says which peers are accepted. The zero value accepts none: as in
// nginx, the system's roots are not trusted unless they are named.
type Trust struct {
	Roots *x509.CertPool
	// CRLs, if there are any, must include one from each issuer in the chain.
	CRLs []*x509.RevocationList
	// Depth is how many intermediate certificates a chain may have.
	Depth int
}

// ParseRoots reads the certificates of a PEM file.
func ParseRoots(text []byte) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, errors.New("no certificate found")
	}
	return roots, nil
}

// ParseCRLs reads the revocation lists of a PEM file.
func ParseCRLs(text []byte) ([]*x509.RevocationList, error) {
	var lists []*x509.RevocationList
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "X509 CRL" {
			continue
		}
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	if len(lists) == 0 {
		return nil, errors.New("no revocation list found")
	}
	return lists, nil
}

// Verify checks the certificates that a peer sent, its own first, for a usage
// such as x509.ExtKeyUsageServerAuth. It returns nil if they are good.
func (t *Trust) Verify(peer []*x509.Certificate, usage x509.ExtKeyUsage) *Error {
	if len(peer) == 0 {
		return errNoCertificate
	}
	options := x509.VerifyOptions{Roots: t.Roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	if t.Roots == nil {
		options.Roots = x509.NewCertPool()
	}
	for _, cert := range peer[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := peer[0].Verify(options)
	if err != nil {
		return explain(err, peer)
	}
	var problem *Error
	for _, chain := range chains {
		if problem = t.checkChain(chain); problem == nil {
			break
		}
	}
	return problem
}

func explain(err error, peer []*x509.Certificate) *Error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		switch {
		case invalid.Reason == x509.Expired && time.Now().Before(invalid.Cert.NotBefore):
			return errTooEarly
		case invalid.Reason == x509.Expired:
			return errExpired
		case invalid.Reason == x509.IncompatibleUsage:
			return errPurpose
		}
		return errRejected
	}
	switch last := peer[len(peer)-1]; {
	case selfIssued(peer[0]):
		return errSelfSigned
	case selfIssued(last):
		return errUntrustedRoot
	case len(peer) == 1:
		return errUnverifiable
	}
	return errNoIssuer
}

func selfIssued(cert *x509.Certificate) bool { return bytes.Equal(cert.RawIssuer, cert.RawSubject) }

func (t *Trust) checkChain(chain []*x509.Certificate) *Error {
	if len(chain)-2 > t.Depth {
		return errTooLong
	}
	if len(t.CRLs) == 0 {
		return nil
	}
	for i, cert := range chain {
		if i == len(chain)-1 && i > 0 {
			break // a root is not revoked, but removed
		}
		if problem := t.checkRevocation(cert, chain[min(i+1, len(chain)-1)]); problem != nil {
			return problem
		}
	}
	return nil
}

func (t *Trust) checkRevocation(cert, issuer *x509.Certificate) *Error {
	problem := errNoCRL
	for _, list := range t.CRLs {
		if !bytes.Equal(list.RawIssuer, cert.RawIssuer) ||
			issuer.CheckSignature(list.SignatureAlgorithm, list.RawTBSRevocationList, list.Signature) != nil {
			continue
		}
		if slices.ContainsFunc(list.RevokedCertificateEntries, func(entry x509.RevocationListEntry) bool {
			return entry.SerialNumber.Cmp(cert.SerialNumber) == 0
		}) {
			return errRevoked
		}
		if list.NextUpdate.IsZero() || time.Now().Before(list.NextUpdate) {
			problem = nil
		} else if problem != nil {
			problem = errCRLExpired
		}
	}
	return problem
}

// MatchesHost reports whether cert is for host. Unlike crypto/x509, OpenSSL
// falls back on the common name of a certificate that lists no DNS names.
func MatchesHost(cert *x509.Certificate, host string) bool {
	if cert.VerifyHostname(host) == nil {
		return true
	}
	name := cert.Subject.CommonName
	if len(cert.DNSNames) > 0 || name == "" {
		return false
	}
	return strings.EqualFold(name, host) || (&x509.Certificate{DNSNames: []string{name}}).VerifyHostname(host) == nil
}
