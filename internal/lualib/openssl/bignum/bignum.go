// Package bignum is OpenSSL's BIGNUM on math/big: its text forms, and its
// arithmetic within a size limit. It knows nothing of Lua.
package bignum

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strings"
)

// MaxBits bounds every number, since Go cannot recover from a failed allocation.
const MaxBits = 1 << 20

// MaxPrimeBits bounds the primes that are generated.
const MaxPrimeBits = 8192

var errTooLong = errors.New("bignum too long")

// The bases that are not digits.
const (
	MPI    = 0 // four bytes of length, then the magnitude with a sign bit
	Binary = 2 // the magnitude, big-endian
)

// Parse reads a number in base 10, 16, Binary or MPI. As in OpenSSL, digits end at the first other character.
func Parse(text string, base int) (*big.Int, error) {
	if len(text) > MaxBits/4+2 {
		return nil, errTooLong
	}
	switch base {
	case Binary:
		return bounded(new(big.Int).SetBytes([]byte(text)))
	case MPI:
		return parseMPI([]byte(text))
	case 10, 16:
		digits := "0123456789abcdefABCDEF"
		if base == 10 {
			digits = digits[:10]
		}
		rest := strings.TrimLeft(strings.TrimPrefix(text, "-"), digits)
		if n, ok := new(big.Int).SetString(text[:len(text)-len(rest)], base); ok {
			return bounded(n)
		}
		return nil, errors.New("not a number")
	}
	return nil, fmt.Errorf("unsupported base: %d", base)
}

func parseMPI(b []byte) (*big.Int, error) {
	if len(b) < 4 || int(binary.BigEndian.Uint32(b)) != len(b)-4 {
		return nil, errors.New("encoding error")
	}
	n := new(big.Int).SetBytes(b[4:])
	if len(b) > 4 && b[4] >= 0x80 {
		n.Neg(n.SetBit(n, n.BitLen()-1, 0))
	}
	return bounded(n)
}

func bounded(n *big.Int) (*big.Int, error) {
	if n.BitLen() > MaxBits {
		return nil, errTooLong
	}
	return n, nil
}

// Format writes a number in base 10, 16, Binary or MPI. Hexadecimal has whole bytes, in capitals.
func Format(n *big.Int, base int) string {
	b := n.Bytes()
	switch {
	case base == Binary:
		return string(b)
	case base == MPI:
		if len(b) > 0 && b[0] >= 0x80 {
			b = append([]byte{0}, b...)
		}
		if n.Sign() < 0 {
			b[0] |= 0x80
		}
		return string(binary.BigEndian.AppendUint32(nil, uint32(len(b)))) + string(b)
	case base != 16 || n.Sign() == 0:
		return n.String()
	case n.Sign() < 0:
		return "-" + strings.ToUpper(hex.EncodeToString(b))
	}
	return strings.ToUpper(hex.EncodeToString(b))
}

// Compute applies an operation to a and b, modulo m unless that is nil. Division truncates, as in C.
func Compute(op string, a, b, m *big.Int) (*big.Int, error) {
	if m != nil && m.Sign() == 0 || (op == "div" || op == "mod") && b.Sign() == 0 {
		return nil, errors.New("div by zero")
	}
	r := new(big.Int)
	switch op {
	case "add":
		r.Add(a, b)
	case "sub":
		r.Sub(a, b)
	case "mul":
		r.Mul(a, b)
	case "div":
		r.Quo(a, b)
	case "mod":
		r.Rem(a, b)
	case "gcd":
		r.GCD(nil, nil, a, b)
	case "cmp":
		r.SetInt64(int64(a.Cmp(b)))
	case "exp":
		if m == nil && a.BitLen() > 1 && (b.BitLen() > 21 || int64(a.BitLen()-1)*r.Abs(b).Int64() > MaxBits) {
			return nil, errTooLong
		}
		r.Exp(a, new(big.Int).Abs(b), m)
	case "lshift", "rshift":
		if !b.IsUint64() || b.Uint64() > MaxBits {
			return nil, errors.New("invalid shift")
		}
		if op == "lshift" {
			r.Lsh(a, uint(b.Uint64()))
		} else {
			r.Quo(a, new(big.Int).Lsh(big.NewInt(1), uint(b.Uint64())))
		}
	default:
		return nil, fmt.Errorf("unknown operation %q", op)
	}
	if m != nil {
		r.Mod(r, m)
	}
	return bounded(r)
}

// IsPrime has no known false answer.
func IsPrime(n *big.Int) bool { return n.ProbablyPrime(20) }

// Prime returns a random prime p. If it is safe, (p-1)/2 is prime too.
func Prime(bits int, safe bool) (*big.Int, error) {
	if bits < 2 || safe && bits < 6 || bits > MaxPrimeBits {
		return nil, errors.New("bits out of range")
	}
	if !safe {
		return rand.Prime(rand.Reader, bits)
	}
	smallPrimes := big.NewInt(3 * 5 * 7 * 11 * 13 * 17 * 19 * 23 * 29 * 31 * 37 * 41 * 43 * 47)
	limit, q, scratch := new(big.Int).Lsh(big.NewInt(1), uint(bits)), new(big.Int), new(big.Int)
	for {
		p, err := rand.Int(rand.Reader, limit)
		if err != nil {
			return nil, err
		}
		p.SetBit(p, bits-1, 1).SetBit(p, 1, 1).SetBit(p, 0, 1)
		q.Rsh(p, 1)
		// Most candidates fall to a small factor of either number, which is far cheaper to find.
		if bits > 8 && scratch.GCD(nil, nil, scratch.Mul(p, q), smallPrimes).BitLen() > 1 {
			continue
		}
		if q.ProbablyPrime(0) && IsPrime(p) && IsPrime(q) {
			return p, nil
		}
	}
}
