package certcheck

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gateway/internal/sys/textfile"
)

// A Bundle is the certificates of a CA file. Only those that are self-signed end
// a chain; the others fill its gaps, and are checked like the peer's own.
type Bundle struct {
	Certificates []*x509.Certificate
	// Digest is equal for bundles with the same certificates.
	Digest    [sha256.Size]byte
	links     []*link
	bySubject map[canonicalName][]*link
}

// NewBundle indexes certificates.
func NewBundle(certificates []*x509.Certificate) *Bundle {
	var links []*link
	for _, c := range certificates {
		links = append(links, newLink(c))
	}
	return bundleOf(links)
}

func bundleOf(links []*link) *Bundle {
	b := &Bundle{links: links, bySubject: map[canonicalName][]*link{}}
	digest := sha256.New()
	for _, l := range links {
		b.Certificates = append(b.Certificates, l.Certificate)
		b.bySubject[l.subject] = append(b.bySubject[l.subject], l)
		digest.Write(l.Raw)
		digest.Write(l.marks.Raw)
	}
	digest.Sum(b.Digest[:0])
	return b
}

// With returns a bundle of b's certificates and other's.
func (b *Bundle) With(other *Bundle) *Bundle { return bundleOf(slices.Concat(b.links, other.links)) }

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
	var links []*link
	failure := errors.New("no certificate found")
	for _, der := range pemBlocks(text, "CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE") {
		var whole asn1.RawValue
		marks, err := asn1.Unmarshal(der, &whole)
		if err != nil {
			failure = fmt.Errorf("malformed certificate: %w", err)
			continue
		}
		c, err := x509.ParseCertificate(whole.FullBytes)
		if err != nil {
			failure = err
			continue
		}
		l := newLink(c)
		if len(marks) > 0 && !decode(marks, &l.marks) {
			return nil, fmt.Errorf(`malformed trust settings of "%s"`, c.Subject)
		}
		links = append(links, l)
	}
	if len(links) == 0 {
		return nil, failure
	}
	return bundleOf(links), nil
}

// trustMarks follow the certificate in a TRUSTED CERTIFICATE block. "openssl x509 -addtrust" and "-addreject" write them.
type trustMarks struct {
	Raw      asn1.RawContent
	Trusted  []oid `asn1:"optional"`
	Rejected []oid `asn1:"optional,tag:0"`
}

var (
	oidAnyPurpose = oid{2, 5, 29, 37, 0}
	purposes      = map[x509.ExtKeyUsage]oid{
		x509.ExtKeyUsageServerAuth: {1, 3, 6, 1, 5, 5, 7, 3, 1},
		x509.ExtKeyUsageClientAuth: {1, 3, 6, 1, 5, 5, 7, 3, 2},
	}
)

func (m trustMarks) forbid(usage x509.ExtKeyUsage) bool {
	covers := func(id oid) bool { return id.Equal(purposes[usage]) || id.Equal(oidAnyPurpose) }
	return slices.ContainsFunc(m.Rejected, covers) || m.Trusted != nil && !slices.ContainsFunc(m.Trusted, covers)
}

// distrusts reports whether any copy of c in the bundle is marked as not for this usage. A nil bundle marks none.
func (b *Bundle) distrusts(c *link, usage x509.ExtKeyUsage) bool {
	return b != nil && slices.ContainsFunc(b.bySubject[c.subject], func(own *link) bool {
		return own.marks.forbid(usage) && own.Equal(c.Certificate)
	})
}

// WithoutBOM drops the byte order marks that editors put before PEM text, as OpenSSL does.
// A bundle is several files joined, so any line may have one.
func WithoutBOM(text []byte) (clean []byte) {
	for line := range strings.Lines(textfile.Decode(text)) {
		clean = append(clean, textfile.Decode(line)...)
	}
	return clean
}

func pemBlocks(text []byte, kinds ...string) (blocks [][]byte) {
	for block, rest := pem.Decode(WithoutBOM(text)); block != nil; block, rest = pem.Decode(rest) {
		if slices.Contains(kinds, block.Type) {
			blocks = append(blocks, block.Bytes)
		}
	}
	return blocks
}
