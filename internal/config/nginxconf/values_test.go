package nginxconf

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "500ms": 500 * time.Millisecond, "1h 30m": 90 * time.Minute, "1m5": 65 * time.Second, "1M": 30 * day,
		"": -1, "s": -1, "1s1h": -1, "-1": -1, "1.5s": -1, "1x": -1, "9999999999y": -1,
	} {
		if got, ok := ParseDuration(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q: got %v, %v", text, got, ok)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "8k": 8 << 10, "256M": 256 << 20, "1g": 1 << 30, "": -1, "k": -1, "+1": -1, "1kb": -1, "9999999999g": -1,
	} {
		if got, ok := ParseSize(text); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q: got %v, %v", text, got, ok)
		}
	}
}
