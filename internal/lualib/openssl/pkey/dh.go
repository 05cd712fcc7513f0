package pkey

import (
	"cmp"
	"crypto/rand"
	"crypto/x509/pkix"
	_ "embed"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"gateway/internal/lualib/openssl/bignum"
)

const (
	minDHBits = 512
	maxDHBits = 10000 // as in OpenSSL
)

// dhGroups has the prime and the generator of the groups in RFC 5114 and RFC 7919.
//
//go:embed dhgroups.tsv
var dhGroups string

var errDHGroup = errors.New("invalid DH parameters")

type dhGroup struct{ P, G *big.Int }

// inRange refuses 0, 1 and p-1, whose powers can be guessed.
func (g dhGroup) inRange(n *big.Int) bool {
	return n != nil && n.Cmp(one) > 0 && n.Cmp(new(big.Int).Sub(g.P, one)) < 0
}

func (g dhGroup) valid() bool {
	return g.P != nil && g.P.BitLen() >= minDHBits && g.P.BitLen() <= maxDHBits && g.inRange(g.G)
}

// findDHGroup prefers a standard group of the size wanted, since a new prime of 2,048 bits takes minutes to find.
func findDHGroup(s Spec) (g dhGroup, err error) {
	if s.Domain != nil {
		block := FindPEM(s.Domain, "DH PARAMETERS")
		if block == nil || !decode(block.Bytes, &g) || !g.valid() {
			return g, errDHGroup
		}
		return g, nil
	}
	name := cmp.Or(s.Group, fmt.Sprint("ffdhe", cmp.Or(s.Bits, 2048)))
	for line := range strings.Lines(dhGroups) {
		if f := strings.Fields(line); f[0] == name {
			return dhGroup{hexNumber(f[1]), hexNumber(f[2])}, nil
		}
	}
	if s.Group != "" {
		return g, fmt.Errorf("unknown pre-defined group %s", s.Group)
	}
	if s.Bits < minDHBits {
		return g, errors.New("modulus too small")
	}
	g.G = big.NewInt(2)
	g.P, err = bignum.Prime(s.Bits, true)
	return g, err
}

type dhKey struct {
	group           dhGroup
	public, private *big.Int
}

func generateDH(s Spec) (*Key, error) {
	g, err := findDHGroup(s)
	if err != nil {
		return nil, err
	}
	private, err := rand.Int(rand.Reader, new(big.Int).Rsh(g.P, 1))
	if err != nil {
		return nil, err
	}
	return composeDH(g, nil, private)
}

func composeDH(g dhGroup, public, private *big.Int) (*Key, error) {
	if !g.valid() {
		return nil, errDHGroup
	}
	if private != nil {
		if !g.inRange(private) {
			return nil, errors.New("invalid private key")
		}
		public = new(big.Int).Exp(g.G, private, g.P)
	}
	if !g.inRange(public) {
		return nil, errors.New("invalid public key")
	}
	bits := g.P.BitLen()
	return &Key{Type: "DH", Bits: bits, Size: (bits + 7) / 8, Private: private != nil, material: &dhKey{g, public, private}}, nil
}

func (k *dhKey) Parameters() Parameters {
	return parametersOf(map[string]*big.Int{"p": k.group.P, "g": k.group.G, "public": k.public, "private": k.private})
}

func (k *dhKey) algorithm() pkix.AlgorithmIdentifier {
	return identifier("dhKeyAgreement", encode(k.group))
}
func (k *dhKey) publicBytes() []byte  { return encode(k.public) }
func (k *dhKey) privateBytes() []byte { return encode(k.private) }

func (k *dhKey) derive(peer *Key) ([]byte, error) {
	secret := new(big.Int).Exp(peer.material.(*dhKey).public, k.private, k.group.P)
	if !k.group.inRange(secret) {
		return nil, errors.New("invalid secret")
	}
	return secret.Bytes(), nil
}
