package evp

import (
	"cmp"
	"crypto"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/subtle"
	"errors"
	"fmt"
	"hash"

	"golang.org/x/crypto/scrypt"
)

// MaxDerived bounds the length of a derived key.
const MaxDerived = 1 << 24

// OpenSSL's default for scrypt's memory, and the most that a script may raise it to.
const (
	defaultScryptMemory = 32 << 20
	maxScryptMemory     = 1025 << 20
)

// HKDF's modes.
const (
	ExtractAndExpand = iota
	ExtractOnly
	ExpandOnly
)

// A Derivation is a key derivation function with its inputs.
type Derivation struct {
	// Kind is one of KDFNames.
	Kind, Digest string
	// Secret is the password or the key. Info is HKDF's context, or the seed of TLS.
	Secret, Salt, Info string
	Iterations, Mode   int
	N, R, P, MaxMemory int
}

// KDFNames lists the kinds of Derivation.
func KDFNames() []string { return []string{"HKDF", "PBKDF2", "SCRYPT", "TLS1-PRF"} }

// Derive returns a key of n bytes. HKDF's ExtractOnly gives one as long as its digest instead.
func (k Derivation) Derive(n int) ([]byte, error) {
	if n < 1 || n > MaxDerived {
		return nil, errKeyLength
	}
	if k.Kind == "SCRYPT" {
		return k.scrypt(n)
	}
	d, err := FindDigest(k.Digest)
	if err != nil {
		return nil, err
	}
	secret, salt := []byte(k.Secret), []byte(k.Salt)
	switch {
	case k.Kind == "PBKDF2" && k.Iterations < 1:
		return nil, errors.New("invalid iteration count")
	case k.Kind == "PBKDF2":
		return pbkdf2.Key(d.New, k.Secret, salt, k.Iterations, n)
	case k.Kind == "HKDF" && k.Mode == ExtractAndExpand:
		return hkdf.Key(d.New, secret, salt, k.Info, n)
	case k.Kind == "HKDF" && k.Mode == ExtractOnly:
		return hkdf.Extract(d.New, secret, salt)
	case k.Kind == "HKDF" && k.Mode == ExpandOnly:
		return hkdf.Expand(d.New, secret, k.Info, n)
	case k.Kind == "HKDF":
		return nil, errors.New("invalid mode")
	case k.Kind == "TLS1-PRF" && d.Hash == crypto.MD5SHA1:
		key := expandTLS(md5.New, secret[:(len(secret)+1)/2], []byte(k.Info), n)
		subtle.XORBytes(key, key, expandTLS(sha1.New, secret[len(secret)/2:], []byte(k.Info), n))
		return key, nil
	case k.Kind == "TLS1-PRF":
		return expandTLS(d.New, secret, []byte(k.Info), n), nil
	}
	return nil, fmt.Errorf("unknown type %q", k.Kind)
}

func (k Derivation) scrypt(n int) ([]byte, error) {
	if k.N < 2 || k.R < 1 || k.P < 1 {
		return nil, errors.New("invalid scrypt parameters")
	}
	if 128*float64(k.R)*(float64(k.N)+float64(k.P)+2) > float64(min(cmp.Or(k.MaxMemory, defaultScryptMemory), maxScryptMemory)) {
		return nil, errors.New("memory limit exceeded")
	}
	return scrypt.Key([]byte(k.Secret), []byte(k.Salt), k.N, k.R, k.P, n)
}

// expandTLS is P_hash of RFC 5246, section 5.
func expandTLS(newHash func() hash.Hash, secret, seed []byte, n int) (key []byte) {
	mac, link := hmac.New(newHash, secret), seed
	for len(key) < n {
		mac.Reset()
		mac.Write(link)
		link = mac.Sum(nil)
		mac.Reset()
		mac.Write(link)
		mac.Write(seed)
		key = mac.Sum(key)
	}
	return key[:n]
}
