package certcheck

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"testing"
	"time"
)

func TestOnlyASelfSignedCertificateEndsAChain(t *testing.T) {
	t.Parallel()
	root := issue("root", nil, -time.Hour)
	middle := issue("middle", root, -time.Hour)
	peer := []*x509.Certificate{issue("leaf", middle, -time.Hour).cert}
	both := NewBundle([]*x509.Certificate{middle.cert, root.cert})
	for want, trust := range map[*Error]Trust{
		nil:        {Roots: both, Depth: 1},
		errNoRoot:  {Roots: NewBundle([]*x509.Certificate{middle.cert}), Depth: 1},
		errRevoked: {Roots: both, Depth: 1, CRLs: slices.Concat(middle.revoking(), root.revoking(middle.cert))},
	} {
		if got := trust.Verify(peer, x509.ExtKeyUsageClientAuth); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestIssuersThatNameEachOtherEndAtTheDepthLimit(t *testing.T) {
	t.Parallel()
	a := issue("a", issue("b", nil, -time.Hour), -time.Hour)
	b := issue("b", a, -time.Hour)
	a.cert.Extensions, b.cert.Extensions = nil, nil // no key identifiers
	trust := Trust{Roots: NewBundle([]*x509.Certificate{a.cert, b.cert}), Depth: 1 << 30}
	if problems := trust.Problems([]*x509.Certificate{a.cert}, x509.ExtKeyUsageClientAuth, time.Now()); !slices.Contains(problems, errTooLong) {
		t.Errorf("got %v", problems)
	}
}

func TestConstraintsCoverAWildcardCommonName(t *testing.T) {
	t.Parallel()
	c := newLink(issue("*.other.test", nil, 0).cert)
	if names, _ := c.constrainedNames(true); !slices.Contains(names, generalName{tagDNS, "*.other.test"}) {
		t.Errorf("got %v", names)
	}
}

func TestHostPatterns(t *testing.T) {
	t.Parallel()
	cert := &x509.Certificate{
		Subject: pkix.Name{}, DNSNames: []string{"*.test", "w*.a.test", "*.b.test", "k.c.test", "*.0.0.2"}, IPAddresses: []net.IP{{10, 0, 0, 1}},
	}
	for host, want := range map[string]bool{
		"a.test": false, "www.a.test": true, "x.a.test": false, "X.b.test": true, ".b.test": false, "b.test": false,
		"x/y.b.test": false, "\u212a.c.test": false, "10.0.0.1": true, "10.0.0.2": false, "": false,
	} {
		if MatchesHost(cert, host) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	root := issue("root", nil, -time.Hour)
	certificate := "\ufeff" + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.cert.Raw}))
	if got := must(ParseRoots([]byte(certificate + certificate))); len(got.Certificates) != 2 {
		t.Errorf("got %d certificates", len(got.Certificates))
	}
	list := string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: root.revoking()[0].list.Raw}))
	if _, err := ParseCRLs([]byte(list + list[:len(list)/2])); err == nil {
		t.Error("a list that was cut short was passed over")
	}
}
