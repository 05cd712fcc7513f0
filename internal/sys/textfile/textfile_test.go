package textfile

import (
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	long := strings.Repeat("caf\xe9\r\n", 500)
	for data, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"\ufeff":                "",
		"\ufeffa\ufeff":         "a\ufeff",
		long:                    long,
		"\ufeff" + long:         long,
		"\xff\xfea\x00\xe9\x00": "aé",
		"\xfe\xff\x00a\x00\xe9": "aé",
		"\xff\xfea\x00b":        "a\ufffd",
	} {
		if got := Decode(data); got != want {
			t.Errorf("%q gives %q, want %q", data, got, want)
		}
	}
}
