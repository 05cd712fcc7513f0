// Package evp has OpenSSL's digests, MACs, ciphers and key derivation, under
// OpenSSL's names and with its reasons for failure. It knows nothing of Lua.
package evp

import (
	"crypto"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/blake2s"
	"golang.org/x/crypto/ripemd160" //nolint:staticcheck // old, but OpenSSL offers it
)

// A Digest is a hash function.
type Digest struct {
	// Name is OpenSSL's short name.
	Name string
	Hash crypto.Hash
	New  func() hash.Hash
}

var digests = []*Digest{
	{"MD5", crypto.MD5, md5.New},
	{"SHA1", crypto.SHA1, sha1.New},
	{"MD5-SHA1", crypto.MD5SHA1, func() hash.Hash { return md5SHA1{md5.New(), sha1.New()} }},
	{"SHA224", crypto.SHA224, sha256.New224},
	{"SHA256", crypto.SHA256, sha256.New},
	{"SHA384", crypto.SHA384, sha512.New384},
	{"SHA512", crypto.SHA512, sha512.New},
	{"SHA512-224", crypto.SHA512_224, sha512.New512_224},
	{"SHA512-256", crypto.SHA512_256, sha512.New512_256},
	{"SHA3-224", crypto.SHA3_224, func() hash.Hash { return sha3.New224() }},
	{"SHA3-256", crypto.SHA3_256, func() hash.Hash { return sha3.New256() }},
	{"SHA3-384", crypto.SHA3_384, func() hash.Hash { return sha3.New384() }},
	{"SHA3-512", crypto.SHA3_512, func() hash.Hash { return sha3.New512() }},
	{"RIPEMD160", crypto.RIPEMD160, ripemd160.New},
	{"BLAKE2b512", crypto.BLAKE2b_512, unkeyed(blake2b.New512)},
	{"BLAKE2s256", crypto.BLAKE2s_256, unkeyed(blake2s.New256)},
}

func unkeyed(keyed func(key []byte) (hash.Hash, error)) func() hash.Hash {
	return func() hash.Hash {
		h, _ := keyed(nil) // only a long key fails
		return h
	}
}

// OpenSSL also takes "SHA-256", "SHA2-256", and the names of RSA signatures.
var digestAliases = strings.NewReplacer(
	"sha2-", "sha", "sha1-2", "sha1", "ssl3-", "", "rsa-", "", "withrsaencryption", "", "withrsa", "",
	"ripemd160", "rmd160", "ripemd-160", "rmd160", "ripemd", "rmd160", "-", "", "/", "")

var digestsByName = sync.OnceValue(func() map[string]*Digest {
	byName := map[string]*Digest{}
	for _, d := range digests {
		byName[d.Name], byName[digestAliases.Replace(strings.ToLower(d.Name))] = d, d
	}
	return byName
})

// FindDigest takes any of OpenSSL's names for a digest, in any case.
func FindDigest(name string) (*Digest, error) {
	d := digestsByName()[name]
	if d == nil {
		d = digestsByName()[digestAliases.Replace(strings.ToLower(name))]
	}
	if d == nil {
		return nil, fmt.Errorf("invalid digest type %q", name)
	}
	return d, nil
}

// DigestNames lists the digests.
func DigestNames() (names []string) {
	for _, d := range digests {
		names = append(names, d.Name)
	}
	return names
}

// Sum hashes a whole message.
func (d *Digest) Sum(message []byte) []byte {
	h := d.New()
	h.Write(message)
	return h.Sum(nil)
}

// Start begins a message.
func (d *Digest) Start() *Sum {
	h := d.New()
	if _, ok := h.(hash.Cloner); ok {
		return &Sum{running: h}
	}
	return &Sum{whole: d.Sum}
}

// A Sum is a digest or a MAC in progress. Every worker needs its own copy of one
// that was begun before they started, so where Go cannot copy an algorithm's state,
// the input is kept instead.
type Sum struct {
	running hash.Hash
	whole   func(input []byte) []byte
	input   []byte
}

// Update adds to the message.
func (s *Sum) Update(b []byte) {
	if s.running == nil {
		s.input = append(s.input, b...)
		return
	}
	s.running.Write(b)
}

// Size returns how many bytes of the message are kept.
func (s *Sum) Size() int { return len(s.input) }

// Final returns the sum of the message so far.
func (s *Sum) Final() []byte {
	if s.running == nil {
		return s.whole(s.input)
	}
	return s.running.Sum(nil)
}

// Reset begins another message.
func (s *Sum) Reset() {
	s.input = nil
	if s.running != nil {
		s.running.Reset()
	}
}

// Clone returns a copy that goes on by itself.
func (s *Sum) Clone() *Sum {
	if s.running == nil {
		return &Sum{whole: s.whole, input: slices.Clone(s.input)}
	}
	clone, err := s.running.(hash.Cloner).Clone()
	if err != nil {
		panic(err) // running is only set to hashes that clone
	}
	return &Sum{running: clone}
}

// md5SHA1 is the two digests side by side, as TLS had before 1.2.
type md5SHA1 [2]hash.Hash

func (h md5SHA1) Write(b []byte) (int, error) {
	h[0].Write(b)
	return h[1].Write(b)
}
func (h md5SHA1) Sum(b []byte) []byte { return h[1].Sum(h[0].Sum(b)) }
func (h md5SHA1) Size() int           { return md5.Size + sha1.Size }
func (h md5SHA1) BlockSize() int      { return md5.BlockSize }
func (h md5SHA1) Reset() {
	h[0].Reset()
	h[1].Reset()
}
