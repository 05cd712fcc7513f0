// Package certcheck verifies a peer's certificates after a TLS handshake, as
// nginx does with OpenSSL 3.0, and with its numbers and texts for what is wrong.
// It is the one verifier for clients, upstreams and cosockets. It opens no files
// and no sockets.
//
// crypto/x509 only parses and checks signatures here. Its Verify takes every
// trusted certificate for a root, and knows neither key usage, revocation lists
// nor constraints on subjects.
package certcheck

import (
	"crypto/x509"
	"time"
)

// Trust says which peers are accepted. The zero value accepts none: as in
// nginx, the system's roots are not trusted unless they are named.
type Trust struct {
	Roots *Bundle
	// CRLs, if there are any, must include one from each issuer in the chain.
	CRLs []*CRL
	// Depth is how many intermediate certificates a chain may have.
	Depth    int
	Strength Strength
}

// Verify checks the certificates that a peer sent, its own first, for
// x509.ExtKeyUsageServerAuth or x509.ExtKeyUsageClientAuth. It returns nil if they
// are good. nginx has OpenSSL go on after a problem, so it reports the last one.
func (t *Trust) Verify(peer []*x509.Certificate, usage x509.ExtKeyUsage) *Error {
	problems := t.Problems(peer, usage, time.Now())
	if len(problems) == 0 {
		return nil
	}
	return problems[len(problems)-1]
}

// Rooted is t with the last certificate of a chain as its only root, at that
// chain's depth. It serves for the system's roots, which only crypto/x509 can search.
func (t Trust) Rooted(chain []*x509.Certificate) *Trust {
	t.Roots, t.Depth = NewBundle(chain[len(chain)-1:]), len(chain)
	return &t
}

// Problems lists all that is wrong with a peer's certificates, in the order that OpenSSL finds it.
func (t *Trust) Problems(peer []*x509.Certificate, usage x509.ExtKeyUsage, now time.Time) []*Error {
	if len(peer) == 0 {
		return []*Error{errNoCertificate}
	}
	v := verification{Trust: t, now: now}
	v.failIf(!t.Strength.allowsKey(peer[0]), errWeakKey)
	v.buildChain(peer)
	v.checkExtensions(usage)
	v.checkStrength()
	v.checkRevocation()
	v.checkSignatures()
	v.checkNameConstraints()
	return v.problems
}

// verification is one check of one peer.
type verification struct {
	*Trust
	now      time.Time
	chain    []*link // the peer's own certificate first
	problems []*Error
}

func (v *verification) fail(problem *Error) {
	if problem != nil {
		v.problems = append(v.problems, problem)
	}
}

func (v *verification) failIf(failed bool, problem *Error) {
	if failed {
		v.fail(problem)
	}
}

func (v *verification) checkStrength() {
	for i, c := range v.chain {
		v.failIf(i > 0 && !v.Strength.allowsKey(c.Certificate), errWeakIssuerKey)
		v.failIf(i < len(v.chain)-1 && !v.Strength.allowsDigest(c.Certificate), errWeakDigest)
	}
}

// checkSignatures checks signatures and dates, from the top down. A root's own signature proves nothing.
func (v *verification) checkSignatures() {
	top := v.chain[len(v.chain)-1]
	if top.selfSigned() || len(v.chain) == 1 {
		v.failIf(!top.selfSigned(), errUnverifiable)
		v.fail(top.checkDates(v.now))
	}
	for i := len(v.chain) - 2; i >= 0; i-- {
		c, issuer := v.chain[i], v.chain[i+1]
		v.failIf(!issuer.mayUseKeyFor(x509.KeyUsageCertSign), errNoCertSign)
		v.failIf(issuer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) != nil, errSignature)
		v.fail(c.checkDates(v.now))
	}
}
