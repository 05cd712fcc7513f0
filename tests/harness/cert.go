package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Cert is a throw-away certificate, good for servers, clients and signing others.
type Cert struct {
	CertPEM, KeyPEM string
	TLS             tls.Certificate
	Pool            *x509.CertPool // trusts this certificate and those it issued
}

// NewCert makes a self-signed certificate for host names and addresses. The first
// is also its common name.
func NewCert(t testing.TB, names ...string) *Cert {
	t.Helper()
	return issue(t, nil, names)
}

// Issue makes a certificate signed by c.
func (c *Cert) Issue(t testing.TB, names ...string) *Cert {
	t.Helper()
	return issue(t, c, names)
}

// WriteCert writes c as conf/NAME.crt and conf/NAME.key, which a configuration
// names as NAME.crt and NAME.key.
func (g *Gateway) WriteCert(name string, c *Cert) {
	g.t.Helper()
	g.Write("conf/"+name+".crt", c.CertPEM)
	g.Write("conf/"+name+".key", c.KeyPEM)
}

func issue(t testing.TB, issuer *Cert, names []string) *Cert {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: names[0]},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if issuer != nil {
		signer = issuer.TLS
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	c := &Cert{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		Pool:    x509.NewCertPool(),
	}
	c.TLS, err = tls.X509KeyPair([]byte(c.CertPEM), []byte(c.KeyPEM))
	must(t, err)
	c.Pool.AddCert(c.TLS.Leaf)
	return c
}
