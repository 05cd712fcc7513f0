package pkey

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
)

// Go's crypto/rsa sets the lower limit, and OpenSSL the upper.
const (
	minRSABits = 1024
	maxRSABits = 16384
)

var (
	one         = big.NewInt(1)
	errRSASize  = fmt.Errorf("an RSA key must have %d to %d bits", minRSABits, maxRSABits)
	errExponent = errors.New("bad e value")
)

// rsaKey has no D if it is only public.
type rsaKey struct{ *rsa.PrivateKey }

func newRSA(key *rsa.PrivateKey) (*Key, error) {
	bits := key.N.BitLen()
	if bits < minRSABits || bits > maxRSABits {
		return nil, errRSASize
	}
	if key.E < 3 || key.E%2 == 0 {
		return nil, errExponent
	}
	return &Key{Type: "RSA", Bits: bits, Size: key.Size(), Private: key.D != nil, material: rsaKey{key}}, nil
}

func generateRSA(s Spec) (*Key, error) {
	bits := cmp.Or(s.Bits, 2048)
	if bits < minRSABits || bits > maxRSABits {
		return nil, errRSASize
	}
	if s.Exponent != 0 && (s.Exponent < 3 || s.Exponent%2 == 0) {
		return nil, errExponent
	}
	for {
		key, err := rsa.GenerateKey(rand.Reader, bits)
		if err != nil {
			return nil, err
		}
		if s.Exponent == 0 || s.Exponent == key.E {
			return newRSA(key)
		}
		// Go only makes keys with 65537. Their primes serve any exponent that has an inverse.
		p, q, e := key.Primes[0], key.Primes[1], big.NewInt(int64(s.Exponent))
		totient := new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one))
		if d := new(big.Int).ModInverse(e, totient); d != nil {
			return composeRSA(parametersOf(map[string]*big.Int{"n": key.N, "e": e, "d": d, "p": p, "q": q}))
		}
	}
}

func composeRSA(p Parameters) (*Key, error) {
	n, e, d := p.number("n"), p.number("e"), p.number("d")
	switch {
	case n == nil || e == nil:
		return nil, errors.New(`at least "n" and "e" parameter is required`)
	case e.BitLen() > 31:
		return nil, errExponent
	}
	key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: n, E: int(e.Int64())}, D: d}
	k, err := newRSA(key)
	if err != nil || d == nil {
		return k, err
	}
	key.Primes = []*big.Int{p.number("p"), p.number("q")}
	if key.Primes[0] == nil || key.Primes[1] == nil {
		key.Primes = factor(n, e, d)
	}
	if key.Primes == nil || max(d.BitLen(), key.Primes[0].BitLen(), key.Primes[1].BitLen()) > n.BitLen() {
		return nil, errors.New("invalid private key")
	}
	key.Precompute()
	if err := key.Validate(); err != nil {
		return nil, err
	}
	return k, nil
}

// factor finds the primes of a key that was given without them, as a JWK may be. It follows
// NIST SP 800-56B, appendix C.2: a square root of 1 other than ±1 shares a factor with n.
func factor(n, e, d *big.Int) []*big.Int {
	if d.Sign() == 0 || d.Cmp(n) >= 0 {
		return nil
	}
	order := new(big.Int).Mul(d, e)
	twos := order.Sub(order, one).TrailingZeroBits()
	order.Rsh(order, twos)
	for base := int64(2); base < 100; base++ {
		root := new(big.Int).Exp(big.NewInt(base), order, n)
		for range twos {
			p := new(big.Int).GCD(nil, nil, new(big.Int).Sub(root, one), n)
			if p.Cmp(one) > 0 && p.Cmp(n) < 0 {
				return []*big.Int{p, new(big.Int).Quo(n, p)}
			}
			root.Mod(root.Mul(root, root), n)
		}
		if root.Cmp(one) != 0 {
			return nil // d is not the private exponent
		}
	}
	return nil
}

func parsePublicRSA(der []byte) (*Key, error) {
	// OpenSSL reads these as unsigned, whatever their leading bytes. Scripts that turn a JWK into PEM rely on it.
	var raw []asn1.RawValue
	if !decode(der, &raw) || len(raw) != 2 || raw[0].Tag != asn1.TagInteger || raw[1].Tag != asn1.TagInteger {
		return nil, errMalformed
	}
	return composeRSA(Parameters{"n": raw[0].Bytes, "e": raw[1].Bytes})
}

func parsePrivateRSA(der []byte) (*Key, error) {
	var head struct {
		Version int
		N, E, D *big.Int
	}
	if !decode(der, &head) {
		return nil, errMalformed
	}
	if head.N.BitLen() > maxRSABits || len(der) > maxRSABits {
		return nil, errRSASize
	}
	key, err := x509.ParsePKCS1PrivateKey(der)
	if err != nil {
		return nil, err
	}
	return newRSA(key)
}

func (k rsaKey) Parameters() Parameters {
	numbers := map[string]*big.Int{"n": k.N, "e": big.NewInt(int64(k.E))}
	if k.D != nil {
		numbers["d"], numbers["p"], numbers["q"] = k.D, k.Primes[0], k.Primes[1]
		numbers["dmp1"], numbers["dmq1"], numbers["iqmp"] = k.Precomputed.Dp, k.Precomputed.Dq, k.Precomputed.Qinv
	}
	return parametersOf(numbers)
}

func (k rsaKey) algorithm() pkix.AlgorithmIdentifier {
	return identifier("rsaEncryption", asn1.NullBytes)
}
func (k rsaKey) publicBytes() []byte  { return x509.MarshalPKCS1PublicKey(&k.PublicKey) }
func (k rsaKey) privateBytes() []byte { return x509.MarshalPKCS1PrivateKey(k.PrivateKey) }
