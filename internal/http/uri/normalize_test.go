package uri

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"
)

func TestNormalizeCases(t *testing.T) {
	for raw, want := range map[string]string{
		"/a/b/..": "/a/", "/a/.": "/a/", "//a//b": "/a/b", "/a/b%2F..%2Fc": "/a/c", "/a%252F": "/a%2F", "/a/.../b": "/a/.../b",
		"/../a": "", "/%2e%2e": "", "/a%00": "", "/a%2": "", "/a%zz": "",
	} {
		if got, ok := Normalize(raw, true); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v; want %q", raw, got, ok, want)
		}
	}
	if got, _ := Normalize("//a//./b", false); got != "//a//b" {
		t.Errorf("without merging: got %q", got)
	}
}

func TestNormalizeAgreesWithPathClean(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"/", "/", ".", "..", "a", "%2e", "%2F"}
	for range 20000 {
		raw := "/"
		for range random.IntN(9) {
			raw += pieces[random.IntN(len(pieces))]
		}
		clean := path.Clean("." + Unescape(raw, false))
		escapes := clean == ".." || strings.HasPrefix(clean, "../")
		got, ok := Normalize(raw, true)
		if ok == escapes || ok && strings.TrimSuffix(got, "/") != strings.TrimSuffix(path.Clean("/"+clean), "/") {
			t.Fatalf("%s: got %q, %v; path.Clean gives %q", raw, got, ok, clean)
		}
	}
}
