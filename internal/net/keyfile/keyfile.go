// Package keyfile decrypts private keys that are protected by a password, in
// PKCS #8 and in OpenSSL's older PEM headers. It opens no files.
package keyfile

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"strings"
)

// The errors for an encrypted key that is otherwise sound.
var (
	ErrNoPassword    = errors.New("bad password read: the key is encrypted")
	ErrWrongPassword = errors.New("bad decrypt: wrong password")
)

const encryptedType = "ENCRYPTED PRIVATE KEY"

// Encrypted reports whether a block needs a password.
func Encrypted(block *pem.Block) bool {
	return block.Type == encryptedType || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED")
}

// Decrypt returns an encrypted block in the clear, with the first password that opens it.
func Decrypt(block *pem.Block, passwords ...string) (*pem.Block, error) {
	failure := ErrNoPassword
	for _, password := range passwords {
		kind, open := block.Type, openLegacy
		if kind == encryptedType {
			kind, open = "PRIVATE KEY", openPKCS8
		}
		der, err := open(block, password)
		if err != nil && !errors.Is(err, ErrWrongPassword) {
			return nil, err
		}
		// One wrong password in 256 gives valid padding, but hardly any gives valid DER too.
		var fields []asn1.RawValue
		if err == nil && decode(der, &fields) {
			return &pem.Block{Type: kind, Bytes: der}, nil
		}
		failure = ErrWrongPassword
	}
	return nil, failure
}

// DecryptPEM returns PEM text whose first private key is in the clear.
func DecryptPEM(text []byte, passwords ...string) ([]byte, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		if !Encrypted(block) {
			break
		}
		plain, err := Decrypt(block, passwords...)
		if err != nil {
			return nil, err
		}
		return pem.EncodeToMemory(plain), nil
	}
	return text, nil
}

func openLegacy(block *pem.Block, password string) ([]byte, error) {
	der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // weak, but "openssl genrsa -aes256" long wrote it
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, ErrWrongPassword
	}
	return der, err
}

func decode[T any](der []byte, into *T) bool {
	rest, err := asn1.Unmarshal(der, into)
	return err == nil && len(rest) == 0
}
