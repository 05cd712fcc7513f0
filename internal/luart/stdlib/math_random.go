package stdlib

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// generator is L'Ecuyer's combined Tausworthe generator of period 2^223. LuaJIT
// uses it, so a seed gives the same numbers here. Zero means not seeded yet.
type generator [4]uint64

// shiftRegister advances one component, of degree k and with the parameters q and s.
func shiftRegister(z uint64, k, q, s uint) uint64 {
	return (z<<q^z)>>(k-s) ^ z>>(64-k)<<(64-k)<<s
}

func (g *generator) next() uint64 {
	g[0] = shiftRegister(g[0], 63, 31, 18)
	g[1] = shiftRegister(g[1], 58, 19, 28)
	g[2] = shiftRegister(g[2], 55, 24, 7)
	g[3] = shiftRegister(g[3], 47, 21, 8)
	return g[0] ^ g[1] ^ g[2] ^ g[3]
}

func (g *generator) seed(x float64) {
	// A component whose top k bits are all zero would stay zero.
	for i, least := range [...]uint64{1 << 1, 1 << 6, 1 << 9, 1 << 17} {
		x = float64(x*math.Pi) + math.E // the conversion forbids a fused operation
		g[i] = math.Float64bits(x)
		if g[i] < least {
			g[i] += least
		}
	}
	for range 10 {
		g.next()
	}
}

// float returns a number from 0 up to, but not including, 1.
func (g *generator) float() float64 {
	if g[0] == 0 {
		g.seed(0)
	}
	return float64(g.next()&(1<<52-1)) / (1 << 52)
}

func (lib library) random(L *lua.LState) int {
	r := lib.hostOf(L).LibState().random.float()
	switch L.GetTop() {
	case 0:
		return returnNumber(L, r)
	case 1:
		return returnNumber(L, math.Floor(r*lval.CheckNumber(L, 1))+1)
	}
	lo, hi := lval.CheckNumber(L, 1), lval.CheckNumber(L, 2)
	return returnNumber(L, math.Floor(r*(hi-lo+1))+lo)
}

func (lib library) randomseed(L *lua.LState) int {
	g := &lib.hostOf(L).LibState().random
	if L.GetTop() > 0 {
		g.seed(lval.CheckNumber(L, 1))
		return 0
	}
	for i := range g { // without a seed, recent LuaJIT takes one from the system
		g[i] = rand.Uint64() | 1<<63
	}
	return 0
}
