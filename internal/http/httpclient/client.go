// Package httpclient is the HTTP/1.1 client behind gateway.http, on fasthttp.Client.
// It dials through the resolver, and never sends a request twice. It knows nothing of Lua.
package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/cosocket"
	"gateway/internal/http/httphead"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/tracing"
)

// The reasons for a failure that scripts can match on. The first two are cosockets' too.
var (
	ErrTimeout  = cosocket.ErrTimeout
	ErrClosed   = cosocket.ErrClosed
	ErrTooLarge = errors.New("response too large")
	// ErrInvalid stands for fasthttp's errors, which quote the response, cookies and all.
	ErrInvalid = errors.New("invalid response")
)

// maxHead is the longest head of a response.
const maxHead = 32 << 10

// Options is all that connections must have in common to share a pool.
type Options struct {
	Names *resolver.Settings
	// Sockets has the lua_ssl_* directives, and the time that a connection may be idle.
	Sockets *cosocket.Settings
	Verify  bool
	// ServerName replaces the URL's host in the TLS handshake.
	ServerName string
}

// Set is the clients of one configuration, which all workers share. The zero value is ready.
type Set struct {
	mu      sync.RWMutex
	clients map[Options]*fasthttp.Client
	closed  atomic.Bool
}

// maxClients bounds a Set when scripts take server names from requests.
const maxClients = 1024

func (s *Set) client(o Options) *fasthttp.Client {
	s.mu.RLock()
	client := s.clients[o]
	s.mu.RUnlock()
	if client != nil {
		return client
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil || len(s.clients) >= maxClients {
		s.clients = map[Options]*fasthttp.Client{} // the old ones' connections time out
	}
	if s.clients[o] == nil {
		s.clients[o] = &fasthttp.Client{
			Name: "gateway", Transport: transport{s}, Dial: unconnected, MaxIdemponentCallAttempts: 1,
			MaxConnsPerHost: math.MaxInt32, MaxIdleConnDuration: o.Sockets.KeepaliveTimeout, ReadBufferSize: maxHead,
			DisablePathNormalizing: true,
		}
	}
	return s.clients[o]
}

// Close closes the idle connections, and the others as they become so.
func (s *Set) Close() {
	s.closed.Store(true)
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, client := range s.clients {
		client.CloseIdleConnections()
	}
}

// Call is one request and its response. Release it when the response has been read.
type Call struct {
	Options
	// Timeout is for the whole call, and ConnectTimeout, if not 0, for the connect within it.
	Timeout, ConnectTimeout time.Duration
	MaxBody                 int
	Response                fasthttp.Response

	request  fasthttp.Request
	deadline time.Time
	span     *tracing.Span
	*stopper
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// NewCall returns an empty GET.
func NewCall() *Call {
	c, _ := calls.Get().(*Call)
	c.stopper = new(stopper) // never reused, since an interrupt may come late
	c.request.Header.SetNoDefaultContentType(true)
	c.Response.Header.SetNoDefaultContentType(true)
	return c
}

// Release ends the use of the call and its response.
func (c *Call) Release() {
	c.request.Reset()
	c.Response.Reset()
	c.Options, c.ConnectTimeout = Options{}, 0
	calls.Put(c)
}

// Stopper returns what ends the call from another goroutine, at any time.
func (c *Call) Stopper() interface{ Interrupt() } { return c.stopper }

// SetURL takes an http or https URL, whose path and query are sent as they are.
func (c *Call) SetURL(url string) error {
	if strings.ContainsFunc(url, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return errors.New("invalid URL: it has a space or a control character")
	}
	if !httphead.HasPrefixFold(url, "http://") && !httphead.HasPrefixFold(url, "https://") {
		return errors.New("invalid URL: it must start with http:// or https://")
	}
	uri := c.request.URI()
	if err := uri.Parse(nil, []byte(url)); err != nil {
		return fmt.Errorf("invalid URL: %w", err)
	}
	if len(uri.Host()) == 0 || dial.IsUnix(string(uri.Host())) {
		return errors.New("invalid URL: no host")
	}
	return nil
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r >= 0x7f || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// SetMethod takes any method but CONNECT.
func (c *Call) SetMethod(method string) error {
	if !isToken(method) || method == fasthttp.MethodConnect {
		return fmt.Errorf("invalid method %q", method)
	}
	c.request.Header.SetMethod(method)
	return nil
}

// AddHeader adds a header. The body's own length replaces any that frames it.
func (c *Call) AddHeader(name, value string) error {
	switch {
	case !isToken(name):
		return fmt.Errorf("invalid header name %q", name)
	case strings.ContainsFunc(value, func(r rune) bool { return r < 0x80 && ascii.IsControl(byte(r)) }):
		return fmt.Errorf("invalid value of header %q: it has a control character", name)
	case httphead.EqualFold(name, "Content-Length"), httphead.EqualFold(name, "Transfer-Encoding"), httphead.EqualFold(name, "Trailer"):
		return nil
	case httphead.EqualFold(name, "Cookie"):
		c.request.Header.DisableSpecialHeader() // or fasthttp rewrites it, without its quotes
		defer c.request.Header.EnableSpecialHeader()
	case httphead.EqualFold(name, "Host"):
		c.request.UseHostHeader = true
	}
	c.request.Header.Add(name, value)
	return nil
}

// SetBody sets the body.
func (c *Call) SetBody(body string) { c.request.SetBodyString(body) }

// Method returns the request's method.
func (c *Call) Method() string { return string(c.request.Header.Method()) }

// Host names the server, for reports.
func (c *Call) Host() string { return string(c.request.URI().Host()) }

type callKey struct{}

// Do sends the request and reads the whole response. The call gets a span under parent, unless that is nil.
func (s *Set) Do(c *Call, parent *tracing.Span) (err error) {
	if parent != nil {
		c.beginSpan(parent)
		defer func() { c.endSpan(err) }()
	}
	c.deadline = time.Now().Add(c.Timeout)
	c.request.SetUserValue(callKey{}, c)
	return reason(s.client(c.Options).Do(&c.request, &c.Response))
}

// reason words an error as cosockets do.
func reason(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded), errors.Is(err, fasthttp.ErrTimeout):
		return ErrTimeout
	case errors.Is(err, fasthttp.ErrBodyTooLarge):
		return ErrTooLarge
	case errors.Is(err, fasthttp.ErrConnectionClosed), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return ErrClosed
	case netio.Errno(err) != 0:
		return netio.Errno(err)
	}
	return err
}
