package pattern

import (
	"strings"
	"testing"
)

type pollCount int

func (n *pollCount) Poll() { *n++ }

// Each search makes fewer attempts than pollInterval, and scans the subject in each.
func TestLongScansPoll(t *testing.T) {
	const size = pollInterval - 10
	for source, unit := range map[string]string{"%s+$": " ", "%s-y": " ", "%b()": "("} {
		var polls pollCount
		m := Matcher{Pattern: Compile(source), Subject: strings.Repeat(unit, size) + "x", Poller: &polls}
		if found, err := m.Find(0); found || err != nil || polls < size/4 {
			t.Errorf("%s: found %v, error %v, after %d polls", source, found, err, polls)
		}
	}
}
