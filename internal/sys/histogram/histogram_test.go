package histogram

import (
	"testing"
	"time"
)

func TestBucketsIncludeTheirBoundAndAllBelow(t *testing.T) {
	var h Histogram
	for _, d := range []time.Duration{600 * time.Nanosecond, time.Millisecond, time.Millisecond + time.Microsecond, time.Hour} {
		h.Observe(d)
	}
	count, sum, atMost := h.Snapshot()
	if count != 4 || sum != 3600.002002 {
		t.Errorf("count %d, sum %v", count, sum)
	}
	for bound, want := range map[float64]uint64{0.00005: 1, 0.001: 2, 0.0025: 3, 60: 3} {
		if atMost[bound] != want {
			t.Errorf("at most %v s: %d, want %d", bound, atMost[bound], want)
		}
	}
}
