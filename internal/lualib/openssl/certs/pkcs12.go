package certs

import (
	"crypto/x509"

	"software.sslmate.com/src/go-pkcs12"

	"gateway/internal/lualib/openssl/pkey"
)

// Pack returns a PKCS #12 file with a key, its certificate and then any others, in OpenSSL 3's default encryption.
func Pack(key *pkey.Key, chain [][]byte, password string) ([]byte, error) {
	private, err := key.Standard()
	if err != nil {
		return nil, err
	}
	parsed, err := parseAll(chain)
	if err != nil {
		return nil, err
	}
	if len(parsed) == 0 {
		return nil, errMalformed
	}
	return pkcs12.Modern2023.Encode(private, parsed[0], parsed[1:], password)
}

// Unpack is the reverse of Pack, and also reads the older kinds of encryption.
func Unpack(file []byte, password string) (key *pkey.Key, chain [][]byte, err error) {
	private, first, others, err := pkcs12.DecodeChain(file, password)
	if err != nil {
		return nil, nil, err
	}
	key, err = pkey.FromStandard(private)
	for _, c := range append([]*x509.Certificate{first}, others...) {
		chain = append(chain, c.Raw)
	}
	return key, chain, err
}

func parseAll(list [][]byte) (parsed []*x509.Certificate, err error) {
	for _, der := range list {
		c, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, c)
	}
	return parsed, nil
}
