package memcached

import (
	"strings"
	"testing"
)

func TestValueLine(t *testing.T) {
	if flags, length, err := parseValueLine("VALUE k 2 10\r", "k"); flags != 2 || length != 10 || err != nil {
		t.Error(flags, length, err)
	}
	for line, want := range map[string]string{
		"VALUE k 2 10": "response", "ERROR\r": "response", "VALUE kk 0 1\r": "key", "VALUE k x 1\r": "flags", "VALUE k 0 -1\r": "length",
	} {
		if _, _, err := parseValueLine(line, "k"); err == nil || !strings.HasPrefix(err.Error(), "memcached sent invalid "+want) {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func FuzzValueLine(f *testing.F) {
	f.Add("VALUE k 0 5\r")
	f.Fuzz(func(t *testing.T, line string) {
		if _, length, err := parseValueLine(line, "k"); err == nil && (length < 0 || !strings.HasPrefix(line, "VALUE k ")) {
			t.Errorf("%q gave %d", line, length)
		}
	})
}
