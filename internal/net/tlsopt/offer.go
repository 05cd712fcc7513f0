package tlsopt

import (
	"crypto/tls"
	"fmt"
	"strings"
)

// Offer is what a client's hello listed.
type Offer struct {
	Ciphers    []uint16
	Curves     []tls.CurveID
	Signatures []tls.SignatureScheme
}

// list joins names with colons. As in nginx, a number that has no name is given in hex.
func list[T ~uint16](ids []T, name func(T) string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = name(id)
		if names[i] == "" || strings.HasPrefix(names[i], "0x") || strings.HasSuffix(names[i], ")") {
			names[i] = fmt.Sprintf("0x%04x", uint16(id))
		}
	}
	return strings.Join(names, ":")
}

// CipherNames is $ssl_ciphers.
func (o Offer) CipherNames() string { return list(o.Ciphers, CipherName) }

// CurveNames is $ssl_curves.
func (o Offer) CurveNames() string { return list(o.Curves, CurveName) }

// SignatureNames is $ssl_sigalgs.
func (o Offer) SignatureNames() string {
	return list(o.Signatures, func(id tls.SignatureScheme) string { return signatureNames[id] })
}

var signatureNames = map[tls.SignatureScheme]string{
	0x0201: "rsa_pkcs1_sha1", 0x0401: "rsa_pkcs1_sha256", 0x0501: "rsa_pkcs1_sha384", 0x0601: "rsa_pkcs1_sha512",
	0x0203: "ecdsa_sha1", 0x0403: "ecdsa_secp256r1_sha256", 0x0503: "ecdsa_secp384r1_sha384", 0x0603: "ecdsa_secp521r1_sha512",
	0x0804: "rsa_pss_rsae_sha256", 0x0805: "rsa_pss_rsae_sha384", 0x0806: "rsa_pss_rsae_sha512", 0x0807: "ed25519", 0x0808: "ed448",
	0x0809: "rsa_pss_pss_sha256", 0x080a: "rsa_pss_pss_sha384", 0x080b: "rsa_pss_pss_sha512",
}
