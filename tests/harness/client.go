package harness

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Response is a reply, read to its end.
type Response struct {
	Status  int
	Header  http.Header
	Trailer http.Header
	Body    string

	t    testing.TB
	what string
}

// Expect asserts the status and the whole body.
func (r Response) Expect(status int, body string) {
	r.t.Helper()
	if r.Status != status || r.Body != body {
		r.t.Errorf("%s: got %d %q, want %d %q", r.what, r.Status, r.Body, status, body)
	}
}

// NewClient returns a client that shows replies as they were sent: it follows no
// redirects, asks for no compression and trusts any certificate.
func NewClient(t testing.TB) *http.Client {
	transport := &http.Transport{DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{
		Transport:     transport,
		Timeout:       Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// URL turns a path into a URL on {{port}}, and fills the placeholders of a whole URL.
func (g *Gateway) URL(target string) string {
	if strings.HasPrefix(target, "/") {
		return "http://" + g.Addr() + target
	}
	return g.Expand(target)
}

// Get sends a GET for a path or URL. Headers are written "Name: value".
func (g *Gateway) Get(target string, headers ...string) Response {
	g.t.Helper()
	return g.Do(http.MethodGet, target, "", headers...)
}

// Do sends a request, and fails the test if no whole reply comes.
func (g *Gateway) Do(method, target, body string, headers ...string) Response {
	g.t.Helper()
	r, err := g.Try(method, target, body, headers...)
	must(g.t, err)
	return r
}

// Try is Do for other goroutines, and for requests that may fail.
func (g *Gateway) Try(method, target, body string, headers ...string) (Response, error) {
	r := Response{t: g.t, what: method + " " + target}
	req, err := http.NewRequest(method, g.URL(target), strings.NewReader(body))
	if err != nil {
		return r, err
	}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if strings.EqualFold(name, "Host") {
			req.Host = value
		} else {
			req.Header.Add(name, value)
		}
	}
	resp, err := g.Client.Do(req)
	if err != nil {
		return r, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	r.Status, r.Header, r.Trailer, r.Body = resp.StatusCode, resp.Header, resp.Trailer, string(data)
	return r, err
}

// Dial opens a connection to {{port}} that times out after Patience and closes
// with the test.
func (g *Gateway) Dial() net.Conn {
	g.t.Helper()
	c, err := net.DialTimeout("tcp", g.Addr(), Patience)
	must(g.t, err)
	g.t.Cleanup(func() { _ = c.Close() })
	must(g.t, c.SetDeadline(time.Now().Add(Patience)))
	return c
}

// Raw sends bytes as they are, and returns all that comes back until the gateway
// closes the connection.
func (g *Gateway) Raw(request string) string {
	g.t.Helper()
	c := g.Dial()
	_, err := io.WriteString(c, request)
	must(g.t, err)
	reply, err := io.ReadAll(c)
	if len(reply) == 0 {
		must(g.t, err) // A reset after a reply is how a server leaves a request unread.
	}
	return string(reply)
}
