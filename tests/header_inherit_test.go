package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestAddHeaderInherit(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`add_header X server; add_header_inherit merge;
		location /merge { add_header X own; return 200; }
		location /on { add_header_inherit on; add_header X own; return 200; }
		location /off { add_header_inherit off; return 200; }
		location /bare { if ($uri) { return 200; } }`, `add_header X http;`))
	for path, want := range map[string]string{"/merge": "own server http", "/on": "own", "/off": "", "/bare": "server http"} {
		if got := strings.Join(g.Get(path).Header.Values("X"), " "); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
