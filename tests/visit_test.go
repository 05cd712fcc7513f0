package tests

import (
	"cmp"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// anyBody is the body of a visit that is not checked.
const anyBody = "\x00"

// visit is a request and what nginx 1.22 answers to it.
type visit struct {
	// request is "[METHOD ]target", then a line for each header.
	request string
	status  int
	body    string
	// headers has a line "Name: value" for each that is checked. An empty value
	// means that there is none, and several values are joined by "|".
	headers string
}

func checkVisits(t *testing.T, g *harness.Gateway, visits []visit) {
	t.Helper()
	for _, v := range visits {
		lines := strings.Split(v.request, "\n")
		method, target, found := strings.Cut(lines[0], " ")
		if !found {
			method, target = "", method
		}
		got := g.Do(cmp.Or(method, "GET"), target, "", lines[1:]...)
		if got.Status != v.status || v.body != anyBody && got.Body != v.body {
			t.Errorf("%q: got %d %q, want %d %q", v.request, got.Status, got.Body, v.status, v.body)
		}
		for line := range strings.Lines(g.Expand(v.headers)) {
			name, want, _ := strings.Cut(line, ":")
			if value := strings.Join(got.Header.Values(name), "|"); value != strings.TrimSpace(want) {
				t.Errorf("%q: got %s: %s, want %s", v.request, name, value, line)
			}
		}
	}
}

// checkRefusals takes pairs of directives and the message that refuses them.
func checkRefusals(t *testing.T, wrap func(string) string, pairs ...string) {
	t.Helper()
	for ; len(pairs) > 0; pairs = pairs[2:] {
		harness.Refused(t, wrap(pairs[0]), pairs[1])
	}
}

func inServer(directives string) string { return harness.Server(directives) }
