package evp

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"gateway/internal/lualib/aesmode"
)

var errKeyLength = errors.New("invalid key length")

// A Cipher is an algorithm in a mode. BlockSize is 1 for the modes that need no padding.
type Cipher struct {
	KeySize, IVSize, BlockSize int
	mode                       string
	newBlock                   func(key []byte) (cipher.Block, error) // nil for ChaCha20
}

var ciphers = sync.OnceValue(func() map[string]*Cipher {
	tripleDES := &Cipher{24, 8, 8, "cbc", des.NewTripleDESCipher}
	tripleECB := &Cipher{24, 0, 8, "ecb", des.NewTripleDESCipher}
	all := map[string]*Cipher{
		"chacha20": {32, 16, 1, "chacha", nil}, "chacha20-poly1305": {32, 12, 1, "poly1305", nil},
		"des-ede3-cbc": tripleDES, "des3": tripleDES, "des-ede3-ecb": tripleECB, "des-ede3": tripleECB,
	}
	for _, bits := range []int{128, 192, 256} {
		add := func(mode string, ivSize, blockSize int, names ...string) {
			for _, name := range names {
				all[fmt.Sprintf(name, bits)] = &Cipher{bits / 8, ivSize, blockSize, mode, aes.NewCipher}
			}
		}
		add("ecb", 0, 16, "aes-%d-ecb")
		add("cbc", 16, 16, "aes-%d-cbc", "aes%d")
		add("cfb128", 16, 1, "aes-%d-cfb")
		add("gcm", 12, 1, "aes-%d-gcm", "id-aes%d-gcm")
		add("wrap", 8, 8, "aes-%d-wrap", "aes%d-wrap", "id-aes%d-wrap")
		for _, mode := range []string{"cfb1", "cfb8", "ofb", "ctr"} {
			add(mode, 16, 1, "aes-%d-"+mode)
		}
	}
	return all
})

// FindCipher takes OpenSSL's name for a cipher, in any case.
func FindCipher(name string) (*Cipher, error) {
	if c := ciphers()[strings.ToLower(name)]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("invalid cipher type %q", name)
}

// CipherNames lists the ciphers.
func CipherNames() []string { return slices.Sorted(maps.Keys(ciphers())) }

// DeriveKey is EVP_BytesToKey, which "openssl enc" uses without -pbkdf2.
func (c *Cipher) DeriveKey(d *Digest, password, salt []byte, rounds int) (key, iv []byte) {
	if salt != nil {
		salt = slices.Concat(salt, make([]byte, 8))[:8]
	}
	b := aesmode.DeriveKey(d.New(), password, salt, rounds, c.KeySize+c.IVSize)
	return b[:c.KeySize], b[c.KeySize:]
}
