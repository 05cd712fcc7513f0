package confgen

import (
	"regexp"
	"slices"
	"strings"
)

var printsAndReturns = regexp.MustCompile(`(rewrite|access)_by_lua_block .*ngx.say\("early \d+"\) (end )?}`)

var captureThenMap = regexp.MustCompile(`\[\$(\d|n)\|\$m\{`)

// noReference is the reason for a request that has no right answer to compare with.
const noReference = "nginx crashes or hangs"

func sameButForSpaces(a, b string) bool {
	return strings.ReplaceAll(a, "%20", " ") == strings.ReplaceAll(b, "%20", " ")
}

// documented returns the reason that docs/conformance.md gives for a difference, or "".
func documented(d difference) string {
	n, g := d.nginx, d.gateway
	switch {
	case g.crashed || g.hung:
		return ""
	case n.crashed || n.hung:
		return noReference
	case n.status == g.status && !slices.Equal(n.backend, g.backend) && slices.EqualFunc(n.backend, g.backend, sameButForSpaces):
		return "a variable puts a space in the upstream's URI"
	case (n.status == 0 || n.status == 500) && captureThenMap.MatchString(d.Config()):
		return "a map changes a capture in the middle of a value"
	case n.status == 0 && strings.Contains(d.Config(), "capture(") && strings.Contains(d.Config(), `", true)`):
		return "a captured subrequest jumps with set_uri"
	case strings.HasSuffix(d.Requests[0].Line, "HTTP/1.0") && printsAndReturns.MatchString(d.Config()) &&
		(strings.Contains(strings.ToLower(g.body), "early ") || g.status == 304 || g.status == 412) && len(g.backend) <= len(n.backend):
		return "a handler prints to an HTTP/1.0 client"
	}
	return ""
}
