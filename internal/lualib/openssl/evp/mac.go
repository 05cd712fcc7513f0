package evp

import (
	"crypto"
	"crypto/hmac"
	"errors"
	"fmt"
	"strings"

	"github.com/aead/cmac"
	"golang.org/x/crypto/poly1305" //nolint:staticcheck // the only package with the bare MAC
)

// clonesInHMAC is false for SHA-3 too, which only clones by itself.
func clonesInHMAC(d *Digest) bool {
	return d.Hash >= crypto.MD5 && d.Hash <= crypto.SHA512 || d.Hash == crypto.SHA512_224 || d.Hash == crypto.SHA512_256
}

// HMAC begins a message under a key.
func (d *Digest) HMAC(key []byte) *Sum {
	if clonesInHMAC(d) {
		return &Sum{running: hmac.New(d.New, key)}
	}
	return &Sum{whole: func(input []byte) []byte {
		h := hmac.New(d.New, key)
		h.Write(input)
		return h.Sum(nil)
	}}
}

// MACNames lists the kinds that NewMAC takes.
func MACNames() []string { return []string{"CMAC", "HMAC", "POLY1305"} }

// NewMAC begins a message. HMAC needs the name of a digest, and CMAC that of a cipher in CBC mode.
func NewMAC(kind string, key []byte, cipherName, digestName string) (*Sum, error) {
	unsuitable := errors.New("invalid cipher or digest type")
	switch strings.ToUpper(kind) {
	case "HMAC":
		d, err := FindDigest(digestName)
		if err != nil {
			return nil, unsuitable
		}
		return d.HMAC(key), nil
	case "CMAC":
		c, err := FindCipher(cipherName)
		if err != nil || c.mode != "cbc" {
			return nil, unsuitable
		}
		if len(key) != c.KeySize {
			return nil, errKeyLength
		}
		block, err := c.newBlock(key)
		return &Sum{whole: func(input []byte) []byte {
			sum, _ := cmac.Sum(input, block, block.BlockSize()) // only an unusual block size fails
			return sum
		}}, err
	case "POLY1305":
		if len(key) != 32 {
			return nil, errKeyLength
		}
		return &Sum{whole: func(input []byte) []byte {
			var sum [poly1305.TagSize]byte
			poly1305.Sum(&sum, input, (*[32]byte)(key))
			return sum[:]
		}}, nil
	}
	return nil, fmt.Errorf("invalid mac type %q", kind)
}
