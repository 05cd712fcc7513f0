package pkey

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"strings"

	"github.com/cloudflare/circl/dh/x448"
	"github.com/cloudflare/circl/sign/ed448"
)

// A rawType is a curve whose keys are plain strings of bytes. It either signs or agrees on secrets.
type rawType struct {
	name               string
	length, bits, size int
	public             func(private []byte) []byte
	sign               func(private, message []byte) []byte
	verify             func(public, message, signature []byte) bool
	agree              func(private, peer []byte) ([]byte, error)
}

var rawTypes = map[string]*rawType{
	"ED25519": {
		name: "Ed25519", length: 32, bits: 256, size: 64,
		public: func(private []byte) []byte { return ed25519.NewKeyFromSeed(private)[32:] },
		sign:   func(private, message []byte) []byte { return ed25519.Sign(ed25519.NewKeyFromSeed(private), message) },
		verify: func(public, message, signature []byte) bool { return ed25519.Verify(public, message, signature) },
	},
	"ED448": {
		name: "Ed448", length: 57, bits: 456, size: 114,
		public: func(private []byte) []byte { return ed448.NewKeyFromSeed(private)[57:] },
		sign:   func(private, message []byte) []byte { return ed448.Sign(ed448.NewKeyFromSeed(private), message, "") },
		verify: func(public, message, signature []byte) bool { return ed448.Verify(public, message, signature, "") },
	},
	"X25519": {
		name: "X25519", length: 32, bits: 253, size: 32,
		public: func(private []byte) []byte { return x25519Key(private).PublicKey().Bytes() },
		agree: func(private, peer []byte) ([]byte, error) {
			public, err := ecdh.X25519().NewPublicKey(peer)
			if err != nil {
				return nil, err
			}
			return x25519Key(private).ECDH(public)
		},
	},
	"X448": {
		name: "X448", length: 56, bits: 448, size: 56,
		public: func(private []byte) []byte {
			var public x448.Key
			x448.KeyGen(&public, (*x448.Key)(private))
			return public[:]
		},
		agree: func(private, peer []byte) ([]byte, error) {
			var secret x448.Key
			if !x448.Shared(&secret, (*x448.Key)(private), (*x448.Key)(peer)) {
				return nil, errors.New("the peer's key has a low order")
			}
			return secret[:], nil
		},
	},
}

func x25519Key(private []byte) *ecdh.PrivateKey {
	key, _ := ecdh.X25519().NewPrivateKey(private) // only a wrong length fails
	return key
}

type rawKey struct {
	kind            *rawType
	public, private []byte
}

func generateRaw(name string) (*Key, error) {
	kind := rawTypes[strings.ToUpper(name)]
	if kind == nil {
		return nil, unsupportedType(name)
	}
	private := make([]byte, kind.length)
	_, _ = rand.Read(private) // documented never to fail
	return composeRaw(name, nil, private)
}

func composeRaw(name string, public, private []byte) (*Key, error) {
	kind := rawTypes[strings.ToUpper(name)]
	if kind == nil {
		return nil, unsupportedType(name)
	}
	if len(private) == kind.length {
		public = kind.public(private)
	}
	if len(public) != kind.length || private != nil && len(private) != kind.length {
		return nil, errors.New("invalid key length")
	}
	key := &rawKey{kind, bytes.Clone(public), bytes.Clone(private)}
	return &Key{Type: kind.name, Bits: kind.bits, Size: kind.size, Private: private != nil, material: key}, nil
}

func (k *rawKey) Parameters() Parameters {
	if k.private == nil {
		return Parameters{"public": k.public}
	}
	return Parameters{"public": k.public, "private": k.private}
}

func (k *rawKey) algorithm() pkix.AlgorithmIdentifier {
	return identifier(strings.ToUpper(k.kind.name), nil)
}
func (k *rawKey) publicBytes() []byte  { return k.public }
func (k *rawKey) privateBytes() []byte { return encode(k.private) }

func (k *rawKey) sign(message []byte, _ Options) ([]byte, error) {
	if k.kind.sign == nil {
		return nil, errUnsupported
	}
	return k.kind.sign(k.private, message), nil
}

func (k *rawKey) verify(message, signature []byte, _ Options) (bool, error) {
	if k.kind.verify == nil {
		return false, errUnsupported
	}
	return k.kind.verify(k.public, message, signature), nil
}

func (k *rawKey) derive(peer *Key) ([]byte, error) {
	if k.kind.agree == nil {
		return nil, errUnsupported
	}
	return k.kind.agree(k.private, peer.publicBytes())
}
