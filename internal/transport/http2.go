package transport

import (
	"context"
	"errors"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"gateway/internal/errlog"
	"gateway/internal/httpcore"
	"gateway/internal/httphead"
)

// handOver is a listener that accepts one connection.
type handOver struct{ conn *http2Conn }

func (h *handOver) Accept() (net.Conn, error) {
	if h.conn == nil {
		return nil, net.ErrClosed
	}
	defer func() { h.conn = nil }()
	return h.conn, nil
}

func (*handOver) Close() error   { return nil }
func (*handOver) Addr() net.Addr { return &net.TCPAddr{} }

type connKey struct{}

// serveHTTP2 gives a connection, with the bytes already read from it, to net/http.
func (g *Generation) serveHTTP2(c *conn, address *httpcore.Address, ahead []byte) {
	h := newHTTP2Conn(c, &address.Default.Scope.Core, ahead)
	// Serve always fails, once the listener is empty; the connection carries on. A
	// server that a reload has just shut down takes nothing, and the next is a new one.
	for listener := (&handOver{h}); listener.conn != nil; {
		if err := g.http2Server(address).Serve(listener); listener.conn != nil && !errors.Is(err, http.ErrServerClosed) {
			_ = h.Close() // never fails
			return
		}
	}
}

// The windows for request bodies. With net/http's, one stream whose body is not being
// read would use up the connection's, and hold back all the others.
const streamWindow, connectionWindow = 256 << 10, 8 << 20

func (g *Generation) http2Server(address *httpcore.Address) *http.Server {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A connection that arrives as the generation drains gets a server of its
	// own, which serves its first requests and then sends it away.
	if server := g.http2[address]; server != nil && !g.draining.Load() {
		return server
	}
	core := &address.Default.Scope.Core
	server := &http.Server{
		Handler:   http2Handler{g, address},
		Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: core.HTTP2Streams, MaxReadFrameSize: 16 << 10,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow,
		},
		ReadHeaderTimeout: core.HeaderTimeout,
		IdleTimeout:       max(core.KeepAliveTimeout, time.Second),
		MaxHeaderBytes:    core.LargeHeaderCount * int(core.LargeHeaderSize),
		ErrorLog:          log.New(infoLog{address.Default.Scope.Log}, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
		DisableGeneralOptionsHandler: true,
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	if g.draining.Load() {
		server.IdleTimeout = firstRequestGrace
	} else {
		g.http2[address] = server
	}
	return server
}

// sendAway has GOAWAY sent on every HTTP/2 connection that net/http has begun to serve.
func (g *Generation) sendAway() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, server := range g.http2 {
		// An ended context makes Shutdown send GOAWAY and return, with that context's error.
		ended, end := context.WithCancel(context.Background())
		end()
		_ = server.Shutdown(ended)
	}
}

// infoLog takes net/http's complaints, which are about clients.
type infoLog struct{ log *errlog.Logger }

func (l infoLog) Write(p []byte) (int, error) {
	l.log.Logf(errlog.Info, "%s while processing HTTP/2 connection", strings.TrimSpace(string(p)))
	return len(p), nil
}

type http2Handler struct {
	gen     *Generation
	address *httpcore.Address
}

// ServeHTTP runs the request on another goroutine, since net/http ends a stream
// only when its handler returns, and a request goes on after its last byte.
func (h http2Handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	c, _ := request.Context().Value(connKey{}).(*http2Conn)
	s := &http2Stream{http2Handler: h, conn: c, writer: w, source: request, ended: make(chan struct{})}
	if !c.admit(s) {
		panic(http.ErrAbortHandler)
	}
	h.gen.server.workers.submit(s)
	if <-s.ended; s.aborted {
		panic(http.ErrAbortHandler) // net/http's way to reset a stream
	}
}

func takeHTTP2Head(r *httpcore.Request, source *http.Request) int {
	r.Method, r.Version, r.ProtocolText, r.KeepAlive = source.Method, httpcore.HTTP2, "HTTP/2.0", true
	r.Line = source.Method + " " + source.RequestURI + " HTTP/2.0"
	r.Received, r.Action = int64(len(r.Line)), "reading client request headers"
	if !strings.HasPrefix(source.RequestURI, "/") || strings.Contains(source.RequestURI, " ") ||
		strings.Trim(source.Method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_-") != "" {
		r.Logf(errlog.Info, "client sent invalid :method or :path header")
		return 400
	}
	if int64(len(source.RequestURI)) > r.Scope.Core.LargeHeaderSize {
		r.Line = ""
		return tooLong(r, source.RequestURI)
	}
	status := r.TakeTarget(source.RequestURI)
	if status == 0 && source.Host != "" {
		status = r.TakeField(httphead.Field{Name: "host", Value: source.Host}, false)
	}
	// net/http does not keep the order of different names.
	for _, key := range slices.Sorted(maps.Keys(source.Header)) {
		name := httphead.Lower(key)
		for _, value := range source.Header[key] {
			if status != 0 || name == "host" {
				break
			}
			if r.Received += int64(len(name) + len(value)); int64(len(name)+len(value)) > r.Scope.Core.LargeHeaderSize {
				return tooLong(r, name+": "+value)
			}
			odd := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != ""
			status = r.TakeField(httphead.Field{Name: name, Value: value}, odd)
		}
	}
	if status != 0 {
		return status
	}
	r.Chunked = source.ContentLength < 0
	return r.TakeEnd()
}
