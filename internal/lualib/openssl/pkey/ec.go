//nolint:staticcheck // Only the deprecated coordinates of crypto/elliptic reach the curves that Go lacks.
package pkey

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"sync"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"

	"gateway/internal/lualib/openssl/objects"
)

type curve struct {
	name, jwkName string
	get           func() elliptic.Curve
}

var curves = []*curve{
	{"prime256v1", "P-256", elliptic.P256}, {"secp384r1", "P-384", elliptic.P384}, {"secp521r1", "P-521", elliptic.P521},
	{"secp224r1", "P-224", elliptic.P224}, {"prime192v1", "P-192", p192},
	{"secp256k1", "secp256k1", func() elliptic.Curve { return secp256k1.S256() }},
}

// p192 is here because lua-resty-openssl takes it when no curve is named.
var p192 = sync.OnceValue(func() elliptic.Curve {
	return &elliptic.CurveParams{
		Name: "P-192", BitSize: 192,
		P:  hexNumber("fffffffffffffffffffffffffffffffeffffffffffffffff"),
		N:  hexNumber("ffffffffffffffffffffffff99def836146bc9b1b4d22831"),
		B:  hexNumber("64210519e59c80e70fa7e9ab72243049feb8deecc146b9b1"),
		Gx: hexNumber("188da80eb03090f67cbf20eb43a18800f4ff0afd82ff1012"),
		Gy: hexNumber("07192b95ffc8da78631011ed6b24cdd573f977a11e794811"),
	}
})

var errPoint = errors.New("point is not on curve")

func hexNumber(digits string) *big.Int {
	n, _ := new(big.Int).SetString(digits, 16)
	return n
}

func findCurve(name string) (*curve, error) {
	for _, c := range curves {
		if name == c.name || name == c.jwkName {
			return c, nil
		}
	}
	return nil, fmt.Errorf("unknown curve %s", name)
}

func parseCurve(der []byte) (*curve, error) {
	var id asn1.ObjectIdentifier
	if !decode(der, &id) {
		return nil, errors.New("only named curves are supported")
	}
	return findCurve(objects.Of(id).Short)
}

// size is the length of a coordinate, and on these curves of a scalar too.
func (c *curve) size() int { return (c.get().Params().BitSize + 7) / 8 }

func (c *curve) fixed(n *big.Int) []byte { return n.FillBytes(make([]byte, c.size())) }

// ecKey has no D if it is only public.
type ecKey struct {
	*ecdsa.PrivateKey
	curve *curve
}

func (c *curve) newKey(key *ecdsa.PrivateKey) *Key {
	order := key.Params().N
	return &Key{
		Type: "EC", Curve: c.name, Bits: order.BitLen(), Size: len(encode([]*big.Int{order, order})),
		Private: key.D != nil, material: &ecKey{key, c},
	}
}

func generateEC(s Spec) (*Key, error) {
	c, err := findCurve(cmp.Or(s.Group, "prime192v1"))
	if s.Domain != nil {
		block := FindPEM(s.Domain, "EC PARAMETERS")
		if block == nil {
			return nil, errNoPEM
		}
		c, err = parseCurve(block.Bytes)
	}
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(c.get(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return c.newKey(key), nil
}

func (c *curve) compose(p Parameters) (*Key, error) {
	math := c.get()
	x, y, d := p.number("x"), p.number("y"), p.number("private")
	if p["public"] != nil {
		x, y = c.parsePoint(p["public"])
	}
	given := p["public"] != nil || x != nil || y != nil
	if (given || d == nil) && (x == nil || y == nil || x.Cmp(math.Params().P) >= 0 || y.Cmp(math.Params().P) >= 0 || !math.IsOnCurve(x, y)) {
		return nil, errPoint
	}
	if d != nil {
		if d.Sign() == 0 || d.Cmp(math.Params().N) >= 0 {
			return nil, errors.New("invalid private key")
		}
		ownX, ownY := math.ScalarBaseMult(c.fixed(d))
		if given && (x.Cmp(ownX) != 0 || y.Cmp(ownY) != 0) {
			return nil, errNotAPair
		}
		x, y = ownX, ownY
	}
	return c.newKey(&ecdsa.PrivateKey{PublicKey: ecdsa.PublicKey{Curve: math, X: x, Y: y}, D: d}), nil
}

func (c *curve) parsePoint(b []byte) (x, y *big.Int) {
	if c.name == "secp256k1" {
		point, err := secp256k1.ParsePubKey(b)
		if err != nil {
			return nil, nil
		}
		return point.X(), point.Y()
	}
	if len(b) == 1+c.size() {
		return elliptic.UnmarshalCompressed(c.get(), b)
	}
	return elliptic.Unmarshal(c.get(), b)
}

// ecPrivateKey is the structure of RFC 5915.
type ecPrivateKey struct {
	Version int
	Private []byte
	Curve   asn1.RawValue  `asn1:"optional,explicit,tag:0"`
	Public  asn1.BitString `asn1:"optional,explicit,tag:1"`
}

func parsePrivateEC(der, curveID []byte) (*Key, error) {
	var key ecPrivateKey
	if !decode(der, &key) {
		return nil, errMalformed
	}
	if curveID == nil {
		curveID = key.Curve.Bytes
	}
	c, err := parseCurve(curveID)
	if err != nil {
		return nil, err
	}
	return c.compose(Parameters{"private": key.Private})
}

func (k *ecKey) marshal(withCurve bool) []byte {
	key := ecPrivateKey{Version: 1, Private: k.curve.fixed(k.D), Public: bitString(k.publicBytes())}
	if withCurve {
		key.Curve = asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: k.algorithm().Parameters.FullBytes}
	}
	return encode(key)
}

func (k *ecKey) Parameters() Parameters {
	p := Parameters{"x": k.curve.fixed(k.X), "y": k.curve.fixed(k.Y), "public": k.publicBytes()}
	if k.D != nil {
		p["private"] = k.curve.fixed(k.D)
	}
	return p
}

func (k *ecKey) algorithm() pkix.AlgorithmIdentifier {
	return identifier("id-ecPublicKey", encode(objects.Named(k.curve.name)))
}

func (k *ecKey) publicBytes() []byte {
	return slices.Concat([]byte{4}, k.curve.fixed(k.X), k.curve.fixed(k.Y))
}

func (k *ecKey) privateBytes() []byte { return k.marshal(false) }

func (k *ecKey) sign(sum []byte, _ Options) ([]byte, error) {
	return ecdsa.SignASN1(rand.Reader, k.PrivateKey, sum)
}

func (k *ecKey) verify(sum, signature []byte, _ Options) (bool, error) {
	return ecdsa.VerifyASN1(&k.PublicKey, sum, signature), nil
}

func (k *ecKey) derive(peer *Key) ([]byte, error) {
	other := peer.material.(*ecKey)
	x, _ := k.ScalarMult(other.X, other.Y, k.curve.fixed(k.D))
	return k.curve.fixed(x), nil
}

// RawSignature turns an ECDSA signature from DER into its two numbers side by side, as JWT has them.
func (k *Key) RawSignature(der []byte) ([]byte, error) {
	key, ok := k.material.(*ecKey)
	if !ok {
		return nil, errUnsupported
	}
	var pair struct{ R, S *big.Int }
	if !decode(der, &pair) || max(pair.R.BitLen(), pair.S.BitLen()) > k.Bits {
		return nil, errMalformed
	}
	return slices.Concat(key.curve.fixed(pair.R), key.curve.fixed(pair.S)), nil
}

// DERSignature is the reverse of RawSignature.
func (k *Key) DERSignature(raw []byte) ([]byte, error) {
	key, ok := k.material.(*ecKey)
	if !ok {
		return nil, errUnsupported
	}
	size := key.curve.size()
	if len(raw) != 2*size {
		return nil, fmt.Errorf("invalid signature length, expect %d but got %d", 2*size, len(raw))
	}
	return encode([]*big.Int{new(big.Int).SetBytes(raw[:size]), new(big.Int).SetBytes(raw[size:])}), nil
}
