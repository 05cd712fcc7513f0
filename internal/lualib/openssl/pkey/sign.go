package pkey

import (
	"crypto/rsa"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"gateway/internal/lualib/openssl/evp"
)

// Options are the choices in a signature or an encryption. The zero value has OpenSSL's defaults.
type Options struct {
	Digest *evp.Digest
	// Hashed is set if the data is not the message but its digest, or else is to be signed as it is.
	Hashed  bool
	Padding int

	oaepDigest, maskDigest *evp.Digest
	saltLength             *int
	label                  []byte
}

// Set takes one of the options that "openssl pkeyutl -pkeyopt" does.
func (o *Options) Set(name, value string) (err error) {
	switch name {
	case "digest":
		o.Digest, err = evp.FindDigest(value)
	case "rsa_oaep_md":
		o.oaepDigest, err = findMaskDigest(value)
	case "rsa_mgf1_md":
		o.maskDigest, err = findMaskDigest(value)
	case "rsa_oaep_label":
		o.label, err = hex.DecodeString(value)
	case "rsa_padding_mode":
		o.Padding = map[string]int{"pkcs1": PaddingPKCS1, "none": PaddingNone, "oaep": PaddingOAEP, "pss": PaddingPSS}[value]
		if o.Padding == 0 {
			return errPadding
		}
	case "rsa_pss_saltlen":
		return o.setSaltLength(value)
	default:
		return fmt.Errorf("command not supported: %s", name)
	}
	return err
}

func findMaskDigest(name string) (*evp.Digest, error) {
	d, err := evp.FindDigest(name)
	if err == nil && !d.Hash.Available() {
		return nil, errors.New("digest not allowed")
	}
	return d, err
}

func (o *Options) setSaltLength(value string) error {
	switch value {
	case "digest", "-1":
		o.saltLength = new(rsa.PSSSaltLengthEqualsHash)
	case "auto", "max", "-2", "-3":
		o.saltLength = new(rsa.PSSSaltLengthAuto)
	default:
		n, err := strconv.ParseUint(value, 10, 16)
		if err != nil || n == 0 { // to Go, 0 means any length
			return errors.New("invalid salt length")
		}
		o.saltLength = new(int(n))
	}
	return nil
}

type signer interface {
	sign(sum []byte, o Options) ([]byte, error)
	verify(sum, signature []byte, o Options) (bool, error)
}

// prepare returns what the key's algorithm takes: the digest, or for EdDSA the message.
func (k *Key) prepare(data []byte, o *Options) (signer, []byte, error) {
	s, ok := k.material.(signer)
	_, raw := k.material.(*rawKey)
	switch {
	case !ok:
		return nil, nil, errUnsupported
	case raw && (o.Digest != nil || o.Hashed):
		return nil, nil, errors.New("invalid digest: this key signs whole messages")
	case o.Hashed && o.Digest != nil && len(data) != o.Digest.Hash.Size():
		return nil, nil, errors.New("invalid digest length")
	case raw || o.Hashed:
		return s, data, nil
	case o.Digest == nil:
		if err := o.Set("digest", "SHA256"); err != nil {
			return nil, nil, err
		}
	}
	return s, o.Digest.Sum(data), nil
}

// Sign returns a signature, which for ECDSA is in DER.
func (k *Key) Sign(data []byte, o Options) ([]byte, error) {
	if !k.Private {
		return nil, errNotPrivate
	}
	s, sum, err := k.prepare(data, &o)
	if err != nil {
		return nil, err
	}
	return s.sign(sum, o)
}

// Verify returns nil only for a good signature.
func (k *Key) Verify(data, signature []byte, o Options) error {
	s, sum, err := k.prepare(data, &o)
	if err != nil {
		return err
	}
	ok, err := s.verify(sum, signature, o)
	if err == nil && !ok {
		return ErrBadSignature
	}
	return err
}
