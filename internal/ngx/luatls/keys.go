package luatls

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"gateway/internal/net/keyfile"
)

// ParsePEMChain reads every certificate in text. Errors here are OpenResty's, which name OpenSSL's calls.
func ParsePEMChain(text []byte) (chain []*x509.Certificate, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		link, err := x509.ParseCertificate(block.Bytes)
		if err != nil && chain != nil {
			return nil, errors.New("PEM_read_bio_X509() failed")
		}
		if err != nil {
			break
		}
		chain = append(chain, link)
	}
	if chain == nil {
		err = errors.New("PEM_read_bio_X509_AUX() failed")
	}
	return chain, err
}

// ParseDERChain reads certificates that follow one another.
func ParseDERChain(der []byte) ([]*x509.Certificate, error) {
	chain, err := x509.ParseCertificates(der)
	if err != nil || len(chain) == 0 {
		return nil, errors.New("d2i_X509_bio() failed")
	}
	return chain, nil
}

// KeyPEMToDER returns the first private key in text. The passwords are tried if it is encrypted.
func KeyPEMToDER(text []byte, passwords []string) ([]byte, error) {
	der, _, err := firstKey(text, passwords)
	return der, err
}

// ParsePEMKey reads the first private key in text. The passwords are tried if it is encrypted.
func ParsePEMKey(text []byte, passwords []string) (crypto.Signer, error) {
	_, key, err := firstKey(text, passwords)
	return key, err
}

func firstKey(text []byte, passwords []string) ([]byte, crypto.Signer, error) {
	text, _ = keyfile.DecryptPEM(text, passwords...) // OpenResty has one message for every failure
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			if key, err := ParseDERKey(block.Bytes); err == nil {
				return block.Bytes, key, nil
			}
		}
	}
	return nil, nil, errors.New("PEM_read_bio_PrivateKey() failed")
}

// ParseDERKey reads a key in PKCS #8, PKCS #1 or SEC 1 form.
func ParseDERKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("d2i_PrivateKey_bio() failed")
}
