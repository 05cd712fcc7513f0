package httphead

import (
	"slices"
	"testing"
)

func TestSetAndDelKeepOrder(t *testing.T) {
	f := Fields{{"A", "1"}, {"b", "2"}, {"a", "3"}, {"C", "4"}, {"B", "5"}}
	if joined, _ := f.Join("a", ", "); joined != "1, 3" {
		t.Errorf("joined %q", joined)
	}
	f.Set("a", "6")
	f.Del("B")
	f.Set("D", "7")
	if want := (Fields{{"A", "6"}, {"C", "4"}, {"D", "7"}}); !slices.Equal(f, want) {
		t.Errorf("got %v", f)
	}
}

func TestOnlyASCIIFolds(t *testing.T) {
	if EqualFold("chun\u212aed", "chunked") || EqualFold("a\r", "a-") || !EqualFold("ChunKed", "chunked") {
		t.Error("folding is not that of ASCII letters")
	}
}
