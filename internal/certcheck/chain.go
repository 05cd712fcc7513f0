package certcheck

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"slices"
	"time"
)

// A Bundle is the certificates of a CA file. Only those that are self-signed end
// a chain; the others fill its gaps, and are checked like the peer's own.
type Bundle struct {
	Certificates []*x509.Certificate
	// Digest is equal for bundles with the same certificates.
	Digest    [sha256.Size]byte
	bySubject map[canonicalName][]*link
}

// NewBundle indexes certificates.
func NewBundle(certificates []*x509.Certificate) *Bundle {
	b := &Bundle{Certificates: certificates, bySubject: map[canonicalName][]*link{}}
	digest := sha256.New()
	for _, c := range certificates {
		l := newLink(c)
		b.bySubject[l.subject] = append(b.bySubject[l.subject], l)
		digest.Write(c.Raw)
	}
	digest.Sum(b.Digest[:0])
	return b
}

// Pool is the bundle as crypto/tls takes it, to name the issuers that a client may choose from.
func (b *Bundle) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range b.Certificates {
		pool.AddCert(c)
	}
	return pool
}

// ParseRoots reads the certificates of a PEM file. One that crypto/x509 cannot read is not trusted.
func ParseRoots(text []byte) (*Bundle, error) {
	var certificates []*x509.Certificate
	failure := errors.New("no certificate found")
	for _, der := range pemBlocks(text, "CERTIFICATE") {
		c, err := x509.ParseCertificate(der)
		if err != nil {
			failure = err
			continue
		}
		certificates = append(certificates, c)
	}
	if len(certificates) == 0 {
		return nil, failure
	}
	return NewBundle(certificates), nil
}

// WithoutBOM drops the byte order marks that editors put before PEM text, as OpenSSL does.
func WithoutBOM(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("\ufeff-----BEGIN"), []byte("-----BEGIN"))
}

func pemBlocks(text []byte, kind string) (blocks [][]byte) {
	for block, rest := pem.Decode(WithoutBOM(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			blocks = append(blocks, block.Bytes)
		}
	}
	return blocks
}

// link is a certificate, with what is compared to find its issuer.
type link struct {
	*x509.Certificate
	subject, issuer canonicalName
	authority       authorityID
}

func newLink(c *x509.Certificate) *link {
	return &link{c, canonical(c.RawSubject), canonical(c.RawIssuer), parseAuthorityID(extension(c.Extensions, oidAuthorityID))}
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
