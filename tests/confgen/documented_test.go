package confgen

import (
	"regexp"
	"slices"
	"strings"
)

var printsAndReturns = regexp.MustCompile(`(rewrite|access)_by_lua_block .*ngx.say\("early \d+"\) (end )?}`)

var filterExits = regexp.MustCompile(`header_filter_by_lua_block .*ngx\.exit`)

var captureThenMap = regexp.MustCompile(`\[\$(\d|n)\|\$m\{`)

// noReference is the reason for a request that has no right answer to compare with.
const noReference = "nginx crashes or hangs"

// onlyBackendDiffers reports whether the replies have one status, and the requests
// to the backend differ in nothing but what normalize takes out.
func onlyBackendDiffers(d difference, normalize func(string) string) bool {
	n, g := d.nginx, d.gateway
	return n.status == g.status && !slices.Equal(n.backend, g.backend) &&
		slices.EqualFunc(n.backend, g.backend, func(a, b string) bool { return normalize(a) == normalize(b) })
}

func withSpaces(request string) string { return strings.ReplaceAll(request, "%20", " ") }

var lengthLine = regexp.MustCompile(`Content-Length: \d+ \| `)

func withoutUnsentLength(request string) string {
	if !strings.HasSuffix(request, " | ") {
		return request
	}
	return lengthLine.ReplaceAllString(request, "")
}

func withoutRepeatedLines(request string) string {
	return strings.Join(slices.Compact(strings.Split(request, " | ")), " | ")
}

// documented returns the reason that docs/conformance.md gives for a difference, or "".
func documented(d difference) string {
	n, g := d.nginx, d.gateway
	switch {
	case g.crashed || g.hung:
		return ""
	case n.crashed || n.hung:
		return noReference
	case onlyBackendDiffers(d, withSpaces):
		return "a variable puts a space in the upstream's URI"
	case (n.status == 0 || n.status == 500) && captureThenMap.MatchString(d.Config()):
		return "a map changes a capture in the middle of a value"
	case n.status == 0 && strings.Contains(d.Config(), "capture(") && strings.Contains(d.Config(), `", true)`):
		return "a captured subrequest jumps with set_uri"
	case strings.HasSuffix(d.Requests[0].Line, "HTTP/1.0") && printsAndReturns.MatchString(d.Config()) &&
		(strings.Contains(strings.ToLower(g.body), "early ") || strings.HasPrefix(g.body, "replaced") || g.status == 304 || g.status == 412) && len(g.backend) <= len(n.backend):
		return "a handler prints to an HTTP/1.0 client"
	case g.status == 0 && n.body == "" && len(n.backend) > len(g.backend) && filterExits.MatchString(d.Config()) && strings.Contains(d.Config(), "error_page"):
		return "a header filter asks for a proxied error page"
	case strings.Contains(d.Config(), "discard_body()") && onlyBackendDiffers(d, withoutUnsentLength):
		return "a capture after a discarded body announces its length"
	case strings.Contains(d.Config(), "auth_request /") && onlyBackendDiffers(d, withoutRepeatedLines):
		return "an auth_request location sets a header's values again"
	case n.status == 200 && g.status == 200 && strings.Contains(n.body, "Index of") && strings.Contains(g.body, "Index of") &&
		n.body != g.body && strings.Contains(d.Config(), "alias html/b;"):
		return "autoindex lists an alias with no final slash"
	}
	return ""
}
