package precise

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestPowersOfTenAreTheirLiterals(t *testing.T) {
	for n := -307; n <= 308; n++ {
		want, _ := strconv.ParseFloat("1e"+strconv.Itoa(n), 64)
		// 10^23 lies exactly between two numbers.
		if got := Pow(10, float64(n)); got != want && n != 23 {
			t.Errorf("10^%d = %v", n, got)
		}
		if got := Log10(want); got != float64(n) {
			t.Errorf("log10(1e%d) = %v", n, got)
		}
	}
}

func TestPowIsCorrectlyRounded(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		base, quarters := r.Float64()*100, 1+r.IntN(80)
		root := new(big.Float).SetPrec(400).SetFloat64(base)
		root.Sqrt(root).Sqrt(root)
		exact := new(big.Float).SetPrec(400).SetInt64(1)
		for range quarters {
			exact.Mul(exact, root)
		}
		if want, _ := exact.Float64(); Pow(base, float64(quarters)/4) != want {
			t.Fatalf("%v^(%d/4) = %v, want %v", base, quarters, Pow(base, float64(quarters)/4), want)
		}
	}
	if got := Pow(-1.5, -3); got != -1/3.375 {
		t.Errorf("(-1.5)^-3 = %v", got)
	}
	if got := Pow(-8, 0.25); !math.IsNaN(got) {
		t.Errorf("(-8)^0.25 = %v", got)
	}
}
