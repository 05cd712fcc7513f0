package conditional

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// checkSpans holds for any header: spans lie in the file, and cost no more than it.
func checkSpans(t *testing.T, list string, size int64) {
	const limit = 3
	spans, satisfiable := parseRanges(list, size, limit)
	var total int64
	for _, s := range spans {
		total += s.end - s.start
		if s.start < 0 || s.start >= s.end || s.end > size {
			t.Fatalf("%q of %d gives %v", list, size, s)
		}
	}
	if total > size || len(spans) > limit || !satisfiable && spans != nil {
		t.Fatalf("%q of %d gives %v, %v", list, size, spans, satisfiable)
	}
}

func TestSpansLieInTheFile(t *testing.T) {
	pieces := []string{"0", "1", "7", "-", "-", ",", " ", "0-1,", "9223372036854775807", "x"}
	rng := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		var list strings.Builder
		for range rng.IntN(8) {
			list.WriteString(pieces[rng.IntN(len(pieces))])
		}
		checkSpans(t, list.String(), rng.Int64N(20))
	}
}

func FuzzRanges(f *testing.F) {
	f.Add("0-1, -3,5-", uint16(10))
	f.Fuzz(func(t *testing.T, list string, size uint16) { checkSpans(t, list, int64(size)) })
}
