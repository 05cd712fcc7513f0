package slice

import (
	"strings"
	"testing"

	"gateway/internal/http/httpcore"
)

func faultOf(value string) (contentRange, string) {
	out := httpcore.Response{Status: 206}
	out.Headers.Add("Content-Range", value)
	return (&part{start: 10, size: 10}).fault(&out)
}

func TestOnlyTheRangeAskedForPasses(t *testing.T) {
	for value, want := range map[string]string{
		"bytes 10-19/100": "", "bytes 10-14/15": "", "bytes 10-14/100": "unexpected", "bytes 0-9/100": "unexpected",
		"bytes 10-9/10": "unexpected", "bytes 10-19/*": "no", "10-19/100": "invalid", "bytes 10-19": "invalid",
	} {
		_, problem := faultOf(value)
		if first, _, _ := strings.Cut(problem, " "); first != want {
			t.Errorf("%s: %q", value, problem)
		}
	}
}

func FuzzContentRange(f *testing.F) {
	f.Add("bytes 10-19/100")
	f.Fuzz(func(t *testing.T, value string) {
		if c, problem := faultOf(value); problem == "" && (c.start != 10 || c.end <= 10 || c.end != min(20, c.total)) {
			t.Errorf("%q gave %v", value, c)
		}
	})
}
