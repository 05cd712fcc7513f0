package confgen

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// outcome is what a client and the backend saw of one request.
type outcome struct {
	// status is 0 if there was no reply.
	status int
	// head is the status line and the headers, ordered by name and without Date and Server.
	head     []string
	body     string
	trailers string
	// stray is what followed the end of the reply.
	stray string
	// note is the reply to LastRequest, or "" if the connection was closed.
	note    string
	backend []string
	// crashed is set if the server's worker was replaced.
	crashed, hung bool
}

var lastReply = regexp.MustCompile(`HTTP/1.1 200 OK\r\n(?:.+\r\n)+\r\n(noted .*)$`)

func parseReply(reply, method string) (o outcome) {
	reply, o.hung = strings.CutSuffix(reply, hung)
	if found := lastReply.FindStringSubmatchIndex(reply); found != nil {
		reply, o.note = reply[:found[0]], reply[found[2]:]
	}
	head, body, _ := strings.Cut(reply, "\r\n\r\n")
	_, _ = fmt.Sscanf(head, "HTTP/1.1 %d", &o.status) // Anything else leaves 0.
	o.head = slices.DeleteFunc(sortedHead(head), func(line string) bool {
		return strings.HasPrefix(line, "Date: ") || strings.HasPrefix(line, "Server: ")
	})
	if slices.Contains(o.head, "Transfer-Encoding: chunked") && method != http.MethodHead {
		source := bufio.NewReader(strings.NewReader(body))
		data, err := io.ReadAll(httputil.NewChunkedReader(source))
		rest, _ := io.ReadAll(source)
		body = string(data)
		o.trailers, o.stray, _ = strings.Cut("\r\n"+string(rest), "\r\n\r\n")
		if err != nil {
			o.trailers += "(cut short)"
		}
	}
	if length := announcedLength(o, method); length >= 0 && length < len(body) {
		body, o.stray = body[:length], body[length:]
	}
	if unzipped, err := gzip.NewReader(strings.NewReader(body)); err == nil {
		data, _ := io.ReadAll(unzipped) // What is missing shows in the comparison.
		body = "(gzip)" + string(data)
	}
	o.body = body
	return o
}

// announcedLength is the length of the body by the reply's head, or -1.
func announcedLength(o outcome, method string) int {
	if method == http.MethodHead || o.status == 204 || o.status == 304 {
		return 0
	}
	for _, line := range o.head {
		if text, ok := strings.CutPrefix(strings.ToLower(line), "content-length: "); ok {
			length, _ := strconv.Atoi(text)
			return length
		}
	}
	return -1
}

// sortedHead keeps the first line first, and lines of one name in their order.
func sortedHead(head string) []string {
	lines := strings.Split(head, "\r\n")
	name := func(line string) string { return strings.ToLower(strings.SplitN(line, ":", 2)[0]) }
	slices.SortStableFunc(lines[1:], func(a, b string) int { return cmp.Compare(name(a), name(b)) })
	return lines
}
