package geo

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	conf "gateway/internal/config/nginxconf"
)

func TestLaterRangesCoverEarlierOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var list []*addressRange
	var model [32]string
	for round := range 500 {
		a, b := rng.IntN(len(model)), rng.IntN(len(model))
		text, value := fmt.Sprintf("10.0.0.%d-10.0.0.%d", min(a, b), max(a, b)), fmt.Sprint(round)
		entry := &conf.Node{Name: text, Args: []string{value}}
		if round%3 == 0 {
			entry, value = &conf.Node{Name: "delete", Args: []string{text}}, ""
		}
		r, err := parseRange(entry)
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, r)
		index := indexRanges(list)
		for i := range model {
			if min(a, b) <= i && i <= max(a, b) {
				model[i] = value
			}
			if got, _ := index.find(netip.AddrFrom4([4]byte{10, 0, 0, byte(i)})); got != model[i] {
				t.Fatalf("round %d: address %d gives %q, want %q", round, i, got, model[i])
			}
		}
	}
}
