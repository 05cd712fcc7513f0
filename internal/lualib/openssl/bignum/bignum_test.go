package bignum

import (
	"math/big"
	"testing"
)

func FuzzFormsRoundTrip(f *testing.F) {
	for _, seed := range []string{"0", "-128", "ff", "12x", "", "\x00\x00\x00\x01\x85", "\x00\x00\x00\x02\x00\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, from := range []int{MPI, Binary, 10, 16} {
			n, err := Parse(text, from)
			if err != nil {
				continue
			}
			for _, to := range []int{MPI, 10, 16} {
				if back, err := Parse(Format(n, to), to); err == nil && back.Cmp(n) != 0 {
					t.Errorf("%v came back from base %d as %v", n, to, back)
				}
			}
		}
	})
}

func TestCompute(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		op      string
		a, b, m int64
		want    string
	}{
		{"div", -7, 2, 0, "-3"}, {"mod", -7, 2, 0, "-1"}, {"rshift", -7, 1, 0, "-3"}, {"sub", 2, 7, 11, "06"}, {"exp", 3, 1 << 40, 7, "04"},
		{"div", 1, 0, 0, "div by zero"}, {"exp", 3, 1 << 40, 0, "bignum too long"}, {"lshift", 1, 1 << 40, 0, "invalid shift"},
	} {
		var m *big.Int
		if c.m != 0 {
			m = big.NewInt(c.m)
		}
		n, err := Compute(c.op, big.NewInt(c.a), big.NewInt(c.b), m)
		if err != nil && err.Error() != c.want || err == nil && n.Cmp(mustParse(c.want)) != 0 {
			t.Errorf("%+v: got %v, %v", c, n, err)
		}
	}
}

func mustParse(text string) *big.Int {
	n, _ := new(big.Int).SetString(text, 10)
	return n
}

func TestSafePrimes(t *testing.T) {
	t.Parallel()
	for bits := 6; bits < 40; bits++ {
		p, err := Prime(bits, true)
		if err != nil || p.BitLen() != bits || !IsPrime(p) || !IsPrime(new(big.Int).Rsh(p, 1)) {
			t.Errorf("%d bits: got %v, %v", bits, p, err)
		}
	}
}
