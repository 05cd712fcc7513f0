package certcheck

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"math/big"
	"slices"
	"time"
)

// link is a certificate, with what is compared to find its issuer.
type link struct {
	*x509.Certificate
	subject, issuer canonicalName
	authority       authorityID
	// marks are set only on a bundle's certificates.
	marks trustMarks
}

func newLink(c *x509.Certificate) *link {
	return &link{
		Certificate: c, subject: canonical(c.RawSubject), issuer: canonical(c.RawIssuer),
		authority: parseAuthorityID(extension(c.Extensions, oidAuthorityID)),
	}
}

// authorityID is the extension that tells issuers of one name apart.
type authorityID struct {
	Key    []byte          `asn1:"optional,tag:0"`
	Issuer []asn1.RawValue `asn1:"optional,tag:1"`
	Serial *big.Int        `asn1:"optional,tag:2"`
}

func parseAuthorityID(der []byte) (id authorityID) {
	if !decode(der, &id) {
		return authorityID{} // it is only a hint: the signature decides
	}
	return id
}

func (id authorityID) fits(issuer *link) bool {
	if id.Key != nil && issuer.SubjectKeyId != nil && !bytes.Equal(id.Key, issuer.SubjectKeyId) ||
		id.Serial != nil && id.Serial.Cmp(issuer.SerialNumber) != 0 {
		return false
	}
	i := slices.IndexFunc(id.Issuer, func(name asn1.RawValue) bool { return name.Tag == tagDirectory })
	return i < 0 || canonical(id.Issuer[i].Bytes) == issuer.issuer
}

// namesAsIssuer reports whether c claims to be from issuer. Signatures are checked once the chain is built.
func (c *link) namesAsIssuer(issuer *link) bool {
	if c.issuer != issuer.subject || !c.authority.fits(issuer) {
		return false
	}
	switch c.SignatureAlgorithm {
	case x509.UnknownSignatureAlgorithm:
		return true
	case x509.ECDSAWithSHA1, x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512:
		return issuer.PublicKeyAlgorithm == x509.ECDSA
	case x509.PureEd25519:
		return issuer.PublicKeyAlgorithm == x509.Ed25519
	}
	return issuer.PublicKeyAlgorithm == x509.RSA
}

func (c *link) selfIssued() bool { return c.subject == c.issuer }
func (c *link) selfSigned() bool { return c.namesAsIssuer(c) }

func (c *link) checkDates(now time.Time) *Error {
	switch {
	case now.Before(c.NotBefore):
		return errTooEarly
	case !now.Before(c.NotAfter):
		return errExpired
	}
	return nil
}

// issuerAmong returns the first issuer of c that is valid now, or else the last to expire.
func (v *verification) issuerAmong(candidates []*link, c *link) (best *link) {
	for _, candidate := range candidates {
		switch {
		case !c.namesAsIssuer(candidate):
		case candidate.checkDates(v.now) == nil:
			return candidate
		case best == nil || candidate.NotAfter.After(best.NotAfter):
			best = candidate
		}
	}
	return best
}

// maxDepth bounds the work that a peer can cause. It is OpenSSL's default depth.
const maxDepth = 100

// buildChain climbs from the peer's certificate to a root. As in OpenSSL, a trusted
// issuer is preferred to one that was sent, and a choice is never taken back.
func (v *verification) buildChain(peer []*x509.Certificate) {
	var sent []*link
	for _, c := range peer[1:min(len(peer), maxDepth+2)] {
		sent = append(sent, newLink(c))
	}
	top, inBundle := newLink(peer[0]), false
	v.chain = []*link{top}
	longest := min(v.Depth, maxDepth) + 1 // without the root
	for len(v.chain) <= longest {
		var issuer *link
		if v.Roots != nil {
			issuer = v.issuerAmong(v.Roots.bySubject[top.issuer], top)
		}
		if top.selfSigned() {
			if issuer != nil && issuer.Equal(top.Certificate) {
				return
			}
			break
		}
		if issuer != nil {
			inBundle = true
		} else if !inBundle {
			sent = slices.DeleteFunc(sent, func(c *link) bool { return c.Equal(top.Certificate) })
			issuer = v.issuerAmong(sent, top)
		}
		if issuer == nil {
			break
		}
		top, v.chain = issuer, append(v.chain, issuer)
		if inBundle && top.selfSigned() {
			return
		}
	}
	if len(v.problems) > 0 {
		return // OpenSSL lets a weak key stand as the reason
	}
	v.failIf(len(v.chain) > longest, errTooLong)
	switch {
	case top.selfSigned() && len(v.chain) == 1:
		v.fail(errSelfSigned)
	case top.selfSigned():
		v.fail(errUntrustedRoot)
	case inBundle:
		v.fail(errNoRoot)
	default:
		v.fail(errNoIssuer)
	}
}

// Chain returns the peer's certificate and its issuers as Verify finds them, as far as it can. It judges nothing.
func (t *Trust) Chain(peer []*x509.Certificate) []*x509.Certificate {
	v := verification{Trust: t, now: time.Now()}
	v.buildChain(peer)
	chain := make([]*x509.Certificate, len(v.chain))
	for i, c := range v.chain {
		chain[i] = c.Certificate
	}
	return chain
}
