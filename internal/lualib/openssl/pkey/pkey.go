// Package pkey has OpenSSL's public and private keys: their formats, signatures,
// encryption and key agreement. It knows nothing of Lua.
package pkey

import (
	"bytes"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
)

var (
	errUnsupported = errors.New("operation not supported for this keytype")
	errNotPrivate  = errors.New("missing private key")
	errMalformed   = errors.New("decode error")
	errNoPEM       = errors.New("no start line")
	errNotAPair    = errors.New("the public key does not belong to the private key")
	// ErrBadSignature is the result of a verification that was carried out and failed.
	ErrBadSignature = errors.New("bad signature")
)

// A Key is a public key, perhaps with its private key. It never changes, so workers share it.
type Key struct {
	// Type is RSA, EC, DH, Ed25519, Ed448, X25519 or X448.
	Type string
	// Curve is OpenSSL's name for the curve of an EC key.
	Curve string
	// Bits is the length of the modulus or of the group's order.
	Bits int
	// Size is the length of the longest signature or ciphertext.
	Size    int
	Private bool
	material
}

// material is what differs between the types of key.
type material interface {
	// Parameters returns the numbers of the key.
	Parameters() Parameters
	algorithm() pkix.AlgorithmIdentifier
	// publicBytes and privateBytes are the key within SubjectPublicKeyInfo and within PKCS #8.
	publicBytes() []byte
	privateBytes() []byte
}

// Parameters are big-endian numbers, or raw keys, under lua-resty-openssl's names.
type Parameters map[string][]byte

func (p Parameters) number(name string) *big.Int {
	if p[name] == nil {
		return nil
	}
	return new(big.Int).SetBytes(p[name])
}

func parametersOf(numbers map[string]*big.Int) Parameters {
	p := Parameters{}
	for name, n := range numbers {
		if n != nil {
			p[name] = n.Bytes()
		}
	}
	return p
}

// A Spec says what kind of key to make. Zero values take OpenSSL's defaults.
type Spec struct {
	Type string
	// Group is an EC curve or a DH group.
	Group          string
	Bits, Exponent int
	// Domain is the PEM text of EC or DH parameters, in place of Group.
	Domain []byte
}

// Generate makes a new private key.
func Generate(s Spec) (*Key, error) {
	switch s.Type {
	case "RSA":
		return generateRSA(s)
	case "EC":
		return generateEC(s)
	case "DH":
		return generateDH(s)
	}
	return generateRaw(s.Type)
}

// Compose makes a key from its numbers, and checks that they belong together.
func Compose(kind, curveName string, p Parameters) (*Key, error) {
	switch kind {
	case "RSA":
		return composeRSA(p)
	case "EC":
		c, err := findCurve(curveName)
		if err != nil {
			return nil, err
		}
		return c.compose(p)
	case "DH":
		return composeDH(dhGroup{P: p.number("p"), G: p.number("g")}, p.number("public"), p.number("private"))
	}
	return composeRaw(kind, p["public"], p["private"])
}

// Public returns the key without its private part.
func (k *Key) Public() (*Key, error) { return parsePublic(k.PublicDER()) }

// Matches says why other is not of the same key pair.
func (k *Key) Matches(other *Key) error {
	switch {
	case k.Type != other.Type:
		return errors.New("key type mismatch")
	case !bytes.Equal(k.PublicDER(), other.PublicDER()):
		return errors.New("key values mismatch")
	}
	return nil
}

// Derive agrees on a secret with a peer's public key.
func (k *Key) Derive(peer *Key) ([]byte, error) {
	own, ok := k.material.(interface {
		derive(peer *Key) ([]byte, error)
	})
	switch {
	case !ok:
		return nil, errUnsupported
	case !k.Private:
		return nil, errNotPrivate
	case k.Type != peer.Type:
		return nil, errors.New("different key types")
	case !bytes.Equal(k.algorithm().Parameters.FullBytes, peer.algorithm().Parameters.FullBytes):
		return nil, errors.New("different parameters")
	}
	return own.derive(peer)
}

func unsupportedType(kind string) error { return fmt.Errorf("unsupported type %s", kind) }
