package tests

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// ngxCase is a request to a location of its own, and what must come of it.
// Unless a case says otherwise, nginx with its Lua module gives the same.
type ngxCase struct {
	name string
	// conf is the inside of the location, and lua its content handler.
	conf, lua string
	// method, rest (what follows the location in the URL), body and headers make the request.
	method, rest, body string
	headers            []string
	// status is 200 if it is 0. The body is compared unless want is empty and the status has a page.
	status int
	want   string
	// reply has "Name: value" lines; values of one name are joined by "|", and an absent header is "".
	reply []string
	// logs is text that the error log must come to hold.
	logs string
}

// runNgxCases serves the cases from one gateway, beside the locations in shared.
func runNgxCases(t *testing.T, cases []ngxCase, shared string, inHTTP ...string) {
	t.Helper()
	t.Parallel()
	var server strings.Builder
	for i, c := range cases {
		if c.lua != "" {
			c.conf += "\ncontent_by_lua_block { " + c.lua + "\n}"
		}
		fmt.Fprintf(&server, "location /case%d/ { %s }\n", i, c.conf)
	}
	g := harness.Start(t, harness.Server(server.String()+shared, inHTTP...))
	for i, c := range cases {
		got := g.Do(cmp.Or(c.method, "GET"), fmt.Sprintf("/case%d/%s", i, c.rest), c.body, c.headers...)
		if status := cmp.Or(c.status, 200); got.Status != status || got.Body != c.want && (c.want != "" || status < 300) {
			t.Errorf("%s: got %d %q, want %d %q", c.name, got.Status, got.Body, status, c.want)
		}
		for _, line := range c.reply {
			name, want, _ := strings.Cut(g.Expand(line), ": ")
			if value := strings.Join(got.Header.Values(name), "|"); value != want {
				t.Errorf("%s: %s is %q, want %q", c.name, name, value, want)
			}
		}
		if c.logs != "" {
			g.WaitLog(regexp.QuoteMeta(c.logs) + fmt.Sprintf(`(?s:.*?)request: "\w+ /case%d/`, i))
		}
	}
}
