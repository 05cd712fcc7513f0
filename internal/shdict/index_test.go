package shdict

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestIndexKeepsKeysThroughSplitsAndRemovals(t *testing.T) {
	const keys = 40 * segmentSlots
	d, err := New("index", 16<<20, nil)
	if err != nil {
		t.Fatal(err)
	}
	r, live := rand.New(rand.NewPCG(1, 0)), map[int]bool{}
	for _, keptPercent := range []int{90, 10, 60} {
		for range 2 * keys {
			n, value := r.IntN(keys), Value{}
			delete(live, n)
			if r.IntN(100) < keptPercent {
				live[n], value = true, Number(float64(n))
			}
			if _, err := d.Store(Set, strconv.Itoa(n), value, 0, 0); err != nil {
				t.Fatal(err)
			}
		}
		for n := range keys {
			if item, _ := d.Get(strconv.Itoa(n), nil); live[n] != (item.Kind == KindNumber && item.Number == float64(n)) {
				t.Fatalf("key %d is %+v, and should be live: %v", n, item, live[n])
			}
		}
		if got := d.Stats().Entries; got != len(live) {
			t.Fatalf("%d entries, want %d", got, len(live))
		}
	}
}
