package certcheck

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"testing"
	"time"
)

type identity struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// issue makes a certificate that is valid for two hours from start.
func issue(name string, by *identity, start time.Duration) *identity {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		SerialNumber: must(rand.Int(rand.Reader, big.NewInt(1<<62))), Subject: pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(start), NotAfter: time.Now().Add(start + 2*time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	if by == nil {
		by = &identity{template, key}
	}
	return &identity{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, by.cert, public, by.key)))), key}
}

func (id *identity) revoking(certs ...*x509.Certificate) []*CRL {
	list := &x509.RevocationList{Number: big.NewInt(1), NextUpdate: time.Now().Add(time.Hour)}
	for _, cert := range certs {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: cert.SerialNumber, RevocationTime: time.Now()})
	}
	der := must(x509.CreateRevocationList(rand.Reader, list, id.cert, id.key))
	return must(ParseCRLs(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})))
}

func TestVerify(t *testing.T) {
	t.Parallel()
	root := issue("root", nil, -time.Hour)
	middle := issue("middle", root, -time.Hour)
	direct, leaf := issue("direct", root, -time.Hour).cert, issue("leaf", middle, -time.Hour).cert
	roots := must(ParseRoots(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.cert.Raw})))
	type chain = []*x509.Certificate
	for name, c := range map[string]struct {
		trust Trust
		peer  chain
		want  *Error
	}{
		"good":           {Trust{Roots: roots, Depth: 1}, chain{leaf, middle.cert}, nil},
		"no roots":       {Trust{}, chain{root.cert}, errSelfSigned},
		"foreign root":   {Trust{Depth: 1}, chain{direct, root.cert}, errUntrustedRoot},
		"nothing sent":   {Trust{Roots: roots}, nil, errNoCertificate},
		"missing link":   {Trust{Roots: roots, Depth: 1}, chain{leaf}, errUnverifiable},
		"too deep":       {Trust{Roots: roots}, chain{leaf, middle.cert}, errNoIssuer},
		"expired":        {Trust{Roots: roots}, chain{issue("old", root, -3*time.Hour).cert}, errExpired},
		"early":          {Trust{Roots: roots}, chain{issue("new", root, time.Hour).cert}, errTooEarly},
		"not revoked":    {Trust{Roots: roots, CRLs: root.revoking()}, chain{direct}, nil},
		"revoked":        {Trust{Roots: roots, CRLs: root.revoking(direct)}, chain{direct}, errRevoked},
		"forged list":    {Trust{Roots: roots, CRLs: issue("root", nil, -time.Hour).revoking()}, chain{direct}, errNoCRL},
		"revoked issuer": {Trust{roots, append(middle.revoking(), root.revoking(middle.cert)...), 1, 0}, chain{leaf, middle.cert}, errRevoked},
	} {
		if got := c.trust.Verify(c.peer, x509.ExtKeyUsageServerAuth); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestMatchesHost(t *testing.T) {
	t.Parallel()
	old := issue("*.a.test", nil, 0).cert
	modern := &x509.Certificate{Subject: old.Subject, DNSNames: []string{"b.test"}}
	if !MatchesHost(old, "x.a.test") || MatchesHost(old, "x.y.a.test") || MatchesHost(modern, "x.a.test") || !MatchesHost(modern, "B.test") {
		t.Error("wrong match")
	}
}
