// Package luatls is what ngx.ssl and its submodules do: it owns a script's
// choices during one TLS handshake, and turns them into a tls.Config. It holds
// no Lua value and touches no socket.
package luatls

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"reflect"
	"slices"

	"gateway/internal/config/inbound"
	"gateway/internal/net/certcheck"
)

// Negotiation is a handshake in progress. All its Lua phases share one.
type Negotiation struct {
	*inbound.Handshake
	// Session is set while a session is being stored or fetched.
	Session *Session
	// Staple is the OCSP response to send with the certificate.
	Staple []byte

	cleared         bool
	chains          [][]*x509.Certificate
	keys            []crypto.Signer
	lowest, highest uint16
	clientCAs       *x509.CertPool
}

// Begin starts recording choices for a handshake.
func Begin(h *inbound.Handshake) *Negotiation {
	return &Negotiation{Handshake: h}
}

// ClearCertificates drops the server's certificates, and those set so far.
func (n *Negotiation) ClearCertificates() { n.cleared, n.chains, n.keys = true, nil, nil }

func sameKind(a, b crypto.PublicKey) bool { return reflect.TypeOf(a) == reflect.TypeOf(b) }

func opens(key crypto.Signer, leaf *x509.Certificate) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(leaf.PublicKey)
}

// SetCertificate sets a chain, in place of one whose key is of the same kind.
func (n *Negotiation) SetCertificate(chain []*x509.Certificate) {
	n.chains = append(slices.DeleteFunc(n.chains, func(other []*x509.Certificate) bool {
		return sameKind(other[0].PublicKey, chain[0].PublicKey)
	}), chain)
}

// SetKey sets a private key, unless the certificate of its kind is another's.
func (n *Negotiation) SetKey(key crypto.Signer) error {
	for _, chain := range n.chains {
		if sameKind(chain[0].PublicKey, key.Public()) && !opens(key, chain[0]) {
			return errors.New("SSL_use_PrivateKey() failed")
		}
	}
	n.keys = append(n.keys, key)
	return nil
}

// SetVersions limits the protocol versions.
func (n *Negotiation) SetVersions(lowest, highest uint16) { n.lowest, n.highest = lowest, highest }

// VerifyClient asks for a client certificate, naming the issuers in offered. As
// in nginx the handshake goes on whatever comes, and $ssl_client_verify tells.
func (n *Negotiation) VerifyClient(offered, trusted []*x509.Certificate, depth int) {
	n.clientCAs, n.Trust = certcheck.NewBundle(offered).Pool(), &certcheck.Trust{Depth: depth}
	if len(offered)+len(trusted) > 0 {
		n.Trust.Roots = certcheck.NewBundle(slices.Concat(offered, trusted))
	}
}

// Apply puts the script's choices into the configuration of this one handshake.
func (n *Negotiation) Apply(config *tls.Config) {
	if n.highest != 0 {
		config.MinVersion, config.MaxVersion = n.lowest, n.highest
	}
	if n.clientCAs != nil {
		config.ClientAuth, config.ClientCAs = tls.RequestClientCert, n.clientCAs
	}
	config.Certificates = n.certificates(config.Certificates)
}

func (n *Negotiation) certificates(configured []tls.Certificate) (list []tls.Certificate) {
	keys := slices.Clone(n.keys)
	for _, c := range configured {
		key, ok := c.PrivateKey.(crypto.Signer)
		if !ok || n.cleared {
			continue
		}
		keys = append(keys, key)
		if !slices.ContainsFunc(n.chains, func(chain []*x509.Certificate) bool { return sameKind(chain[0].PublicKey, key.Public()) }) {
			list = append(list, c)
		}
	}
	for _, chain := range n.chains {
		i := slices.IndexFunc(keys, func(key crypto.Signer) bool { return opens(key, chain[0]) })
		if i < 0 {
			continue
		}
		c := tls.Certificate{Leaf: chain[0], PrivateKey: keys[i]}
		for _, link := range chain {
			c.Certificate = append(c.Certificate, link.Raw)
		}
		list = slices.Insert(list, 0, c)
	}
	if n.Staple != nil {
		for i := range list {
			list[i].OCSPStaple = n.Staple
		}
	}
	return list
}

// Version is the protocol version that the handshake will settle on under config, or 0.
func (n *Negotiation) Version(config *tls.Config) (version uint16) {
	highest := uint16(tls.VersionTLS13)
	switch {
	case n.highest != 0:
		highest = n.highest
	case config != nil && config.MaxVersion != 0:
		highest = config.MaxVersion
	}
	for _, offered := range n.Hello.SupportedVersions {
		if offered <= highest {
			version = max(version, offered)
		}
	}
	return version
}
