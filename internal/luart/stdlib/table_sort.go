package stdlib

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// sorter is a median-of-three quicksort that makes the same comparisons as
// LuaJIT's. The sort is not stable, so only the same algorithm leaves equal
// items in the same order. It goes through the table at every step, because the
// comparison may change it.
type sorter struct {
	L       *lua.LState
	call    *lval.Activation
	t       *lval.Table
	compare lval.Value
}

func tableSort(L *lua.LState) int {
	s := sorter{L, lval.Running(L), lval.TableOf(lval.CheckTable(L, 1)), lval.Nil}
	if compare := lval.OptFunction(L, 2); compare != nil {
		s.compare = lval.Unbox(compare)
	}
	s.sort(1, s.t.Len())
	return 0
}

func (s *sorter) at(i int) lval.Value { return s.t.GetInt(i) }

func (s *sorter) less(a, b lval.Value) bool {
	if s.compare.IsNil() {
		return s.call.Less(a, b)
	}
	return s.call.Apply(s.compare, a, b).Truthy()
}

func (s *sorter) swap(i, j int) {
	if items, ok := s.t.Items(max(i, j)); ok && min(i, j) >= 1 {
		items[i-1], items[j-1] = items[j-1], items[i-1]
		return
	}
	a, b := s.at(i), s.at(j)
	s.t.SetInt(i, b)
	s.t.SetInt(j, a)
}

// order swaps two items if they are the wrong way round, and says if it did.
func (s *sorter) order(i, j int) bool {
	wrong := s.less(s.at(j), s.at(i))
	if wrong {
		s.swap(i, j)
	}
	return wrong
}

func (s *sorter) sort(lo, hi int) {
	for lo < hi {
		lval.Poll(s.L)
		s.order(lo, hi)
		if hi-lo == 1 {
			return
		}
		mid := (lo + hi) / 2
		if !s.order(lo, mid) {
			s.order(mid, hi)
		}
		if hi-lo == 2 {
			return
		}
		// Recursing into the smaller side keeps the depth logarithmic.
		if p := s.partition(lo, mid, hi); p-lo < hi-p {
			s.sort(lo, p-1)
			lo = p + 1
		} else {
			s.sort(p+1, hi)
			hi = p - 1
		}
	}
}

// partition splits the range around the item at mid, and returns its new place.
func (s *sorter) partition(lo, mid, hi int) int {
	const inconsistent = "invalid order function for sorting"
	pivot := s.at(mid)
	s.swap(mid, hi-1)
	for i, j := lo+1, hi-2; ; i, j = i+1, j-1 {
		for ; s.less(s.at(i), pivot); i++ {
			if i >= hi {
				lval.Error(s.L, inconsistent)
			}
		}
		for ; s.less(pivot, s.at(j)); j-- {
			if j <= lo {
				lval.Error(s.L, inconsistent)
			}
		}
		if j < i {
			s.swap(hi-1, i)
			return i
		}
		s.swap(i, j)
	}
}
