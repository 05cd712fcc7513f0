package http1

import "strings"

// StatusLine is the first line of a response.
type StatusLine struct {
	// Version is 1000 times the major number plus the minor, so 1001 for HTTP/1.1.
	Version int
	Code    int
	// Text is the code and the reason as they were sent, such as "200 OK".
	Text string
}

// ParseStatusLine parses the line at the start of s, and returns what follows it. The
// kind is Plain, Invalid or Incomplete.
func ParseStatusLine(s string) (status StatusLine, rest string, kind Line) {
	const protocol = "HTTP/"
	line, rest, whole := strings.Cut(s, "\n")
	if !whole {
		if n := min(len(s), len(protocol)); s[:n] == protocol[:n] {
			return status, s, Incomplete
		}
		return status, s, Invalid
	}
	line, isHTTP := strings.CutPrefix(strings.TrimSuffix(line, "\r"), protocol)
	major, line := cutNumber(line, 2)
	line, dotted := strings.CutPrefix(line, ".")
	minor, line := cutNumber(line, 2)
	text := strings.TrimLeft(line, " ")
	code, reason := cutNumber(text, 3)
	// IIS puts a dot and a second number behind the code.
	separated := reason == "" || reason[0] == ' ' || reason[0] == '.'
	if !isHTTP || major < 1 || !dotted || minor < 0 || len(text) == len(line) ||
		len(text)-len(reason) != 3 || !separated || strings.IndexByte(reason, '\r') >= 0 {
		return status, s, Invalid
	}
	return StatusLine{Version: major*1000 + minor, Code: code, Text: text}, rest, Plain
}

// cutNumber takes up to limit digits from the start of s. With none, n is -1.
func cutNumber(s string, limit int) (n int, rest string) {
	i := 0
	for ; i < min(len(s), limit) && s[i]-'0' <= 9; i++ {
		n = n*10 + int(s[i]-'0')
	}
	if i == 0 {
		return -1, s
	}
	return n, s[i:]
}
