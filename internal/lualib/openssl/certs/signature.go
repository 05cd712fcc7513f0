package certs

import (
	"cmp"
	"encoding/asn1"
	"errors"
	"strings"

	tag "golang.org/x/crypto/cryptobyte/asn1"

	"gateway/internal/lualib/openssl/objects"
	"gateway/internal/lualib/openssl/pkey"
)

var errAlgorithm = errors.New("unknown signature algorithm")

// An Algorithm is a way to sign.
type Algorithm struct {
	objects.Object
	// Digest is empty for EdDSA.
	KeyType, Digest string
}

// signatureName returns OpenSSL's short name for an algorithm.
func signatureName(keyType, digest string) string {
	switch {
	case keyType == "RSA" && strings.HasPrefix(digest, "SHA3-"):
		return "id-rsassa-pkcs1-v1_5-with-" + strings.ToLower(digest)
	case keyType == "EC" && strings.HasPrefix(digest, "SHA3-"):
		return "id-ecdsa-with-" + strings.ToLower(digest)
	case keyType == "RSA":
		return "RSA-" + digest
	case keyType == "EC":
		return "ecdsa-with-" + digest
	}
	return strings.ToUpper(keyType)
}

// ParseAlgorithm reads the identifier of a signature's algorithm. One that is not known has no KeyType.
func ParseAlgorithm(der []byte) (Algorithm, error) {
	r := newReader(der).enter(tag.SEQUENCE)
	a := Algorithm{Object: r.object()}
	switch a.Short {
	case "ED25519", "ED448":
		a.KeyType = "Ed" + a.Short[2:]
	case "RSASSA-PSS":
		a.KeyType, a.Digest = "RSA", "SHA1"
		if parameters := r.enter(tag.SEQUENCE); parameters.PeekASN1Tag(explicit(0)) {
			a.Digest = parameters.enter(explicit(0)).enter(tag.SEQUENCE).object().Short
		}
	}
	for _, keyType := range []string{"RSA", "EC"} {
		for digest := range strings.FieldsSeq("MD5 SHA1 SHA224 SHA256 SHA384 SHA512 SHA3-224 SHA3-256 SHA3-384 SHA3-512") {
			if signatureName(keyType, digest) == a.Short {
				a.KeyType, a.Digest = keyType, digest
			}
		}
	}
	if *r.failed {
		return a, errAlgorithm
	}
	return a, nil
}

func (a Algorithm) options() (o pkey.Options, err error) {
	if a.Short == "RSASSA-PSS" {
		o.Padding = pkey.PaddingPSS
	}
	if a.Digest != "" {
		err = o.Set("digest", a.Digest)
	}
	return o, err
}

// Sign sets the document's algorithm and signature. The digest is OpenSSL's short name, or empty for the default.
func (d *Document) Sign(key *pkey.Key, digest string) error {
	id, err := Identifier(signatureName(key.Type, cmp.Or(digest, "SHA256")))
	if err != nil {
		return errAlgorithm
	}
	d.Algorithm = Sequence(id)
	if key.Type == "RSA" {
		d.Algorithm = Sequence(id, asn1.NullBytes)
	}
	a, err := ParseAlgorithm(d.Algorithm)
	if err != nil {
		return err
	}
	options, err := a.options()
	if err != nil {
		return err
	}
	signed, err := d.signedPart()
	if err != nil {
		return err
	}
	d.Signature, err = key.Sign(signed, options)
	return err
}

// Verify checks the signature in a document's DER, and nothing else.
func Verify(der []byte, key *pkey.Key) error {
	signed, algorithm, signature, err := split(der)
	if err != nil {
		return err
	}
	a, err := ParseAlgorithm(algorithm)
	switch {
	case err != nil || a.KeyType == "":
		return errAlgorithm
	case a.KeyType != key.Type:
		return errors.New("wrong public key type")
	}
	options, err := a.options()
	if err != nil {
		return err
	}
	return key.Verify(signed, signature, options)
}
