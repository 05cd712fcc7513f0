package confgen

import (
	"fmt"
	"strings"
)

// Request is a request to a case's server.
type Request struct {
	Line    string
	Headers []string
	Body    string
	Chunked bool
}

var requestForms = map[string][]string{
	"path":        {"/", "/x", "/a", "/a/", "/a/f.txt", "/a/b/", "/a/b/f.txt", "/b", "/b/", "/b/f.txt", "/b/f", "/c/x", "/d/", "/f.txt", "/r/f.txt", "/none", "/err"},
	"requestPath": {"<path>", "<path>", "<path>", "<path>", "<path>", "<path>", "<path><oddEnd>", "<folder><oddName>", "<oddStart><path>"},
	"folder":      {"/", "/a/", "/b/", "/c/", "/r/", "/e/", "/A/", "/a/b/"},
	"oddName": {"f%20g.txt", "x%3Fk=2", "100%25", "%252e%252e/f.txt", "a+b", "caf%C3%A9", "x%23y", "x%26y=z", "f.TXT", "x.php", "f.json", "%66.txt", "x;y",
		"../f.txt", "%2e%2e/b/", "b%2Ff.txt"},
	"oddEnd":   {"/", "x", "/.", "//f.txt", ".php", "%20"},
	"oddStart": {"/", "/.", "/b/..", "/a", "/r"},
	"query":    {"k=1", "k=1", "k=a", "k=b&j=2", "k=f.txt", "k=", "j=1", "k=a%20b", "k=1&k=2", "k=a+b", "K=0"},
	"method":   {"GET", "POST", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"},
	"header": {"X-A: yes", "X-A: yes", "X-A: no", "X-A: 1", "X-B: b", "Cookie: c=1", "Cookie: d=2; c=x", "Authorization: Basic YW5uOnB3",
		"Authorization: Basic YW5uOnB3", "Authorization: Basic YW5uOm5v", "X-Real-IP: 10.1.2.3", "X-Forwarded-For: 10.9.9.9", "Accept-Encoding: gzip",
		"Range: bytes=1-4", "<conditional>", "X-Status: <backendStatus>", "X-Status: <backendStatus>", "X-Accel: <accel>", "Content-Type: text/plain"},
	"conditional": {"If-None-Match: *", `If-None-Match: "up"`, `If-Match: "other"`, "If-Modified-Since: " + fileDate,
		"If-Unmodified-Since: Mon, 01 Jan 2001 00:00:00 GMT", "Range: bytes=900-", "Range: bytes=-3"},
	"backendStatus": {"204", "301", "302", "304", "401", "403", "404", "404", "500", "503"},
	"accel":         {"<path>", "<path>?k=9", "<named>"},
}

func (g *generator) request() Request {
	method, query, version := "GET", "", "HTTP/1.1"
	if g.chance(45) {
		method = g.expand("<method>")
	}
	if g.chance(45) {
		query = g.expand("?<query>")
	}
	if g.chance(6) {
		version = "HTTP/1.0"
	}
	r := Request{Line: method + " " + g.expand("<requestPath>") + query + " " + version}
	seen := map[string]bool{}
	for range g.IntN(5) {
		line := g.expand("<header>")
		name, _, _ := strings.Cut(line, ":")
		if !seen[name] {
			r.Headers = append(r.Headers, line)
		}
		seen[name] = true
	}
	if method == "POST" || method == "PUT" || g.chance(2) {
		r.Body = g.pick("", "small", "more than eight bytes")
		r.Chunked = version == "HTTP/1.1" && r.Body != "" && g.chance(25)
	}
	return r
}

// Method returns the request's method.
func (r Request) Method() string { return strings.Fields(r.Line)[0] }

// String returns the request as it is sent.
func (r Request) String() string {
	head := strings.Join(append([]string{r.Line, "Host: s{{n}}.test"}, r.Headers...), "\r\n") + "\r\n"
	switch {
	case r.Chunked:
		return fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head, len(r.Body), r.Body)
	case r.Body != "":
		return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, len(r.Body), r.Body)
	}
	return head + "\r\n"
}
