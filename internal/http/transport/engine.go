package transport

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

// engineVariable stands in for an http1_engine directive that the configuration does not have.
const engineVariable = "GATEWAY_HTTP1_ENGINE"

// engine is what http1_engine chose. Its server is nil for our own loop.
type engine struct {
	chosen bool
	server *fasthttp.Server
}

var engines = config.NewState[engine]()

// EngineModule returns the module of the http1_engine directive.
func EngineModule() *config.Module {
	return &config.Module{
		Name: "http1_engine", Protocol: nginxconf.HTTP,
		Directives: []config.Directive{{
			Name: "http1_engine", In: nginxconf.Main | nginxconf.HTTP, Args: nginxconf.Takes(1),
			Support: nginxconf.Extension, Note: "`native` or `fasthttp`; see [embedding](embedding.md#the-fasthttp-engine)",
			Set: func(l *config.Loader, n *nginxconf.Node) error {
				if !engines.Of(l.Config).choose(n.Args[0]) {
					return n.Errorf(`invalid value "%s" in "http1_engine" directive, it must be "native" or "fasthttp"`, n.Args[0])
				}
				return nil
			},
		}},
		Finish: func(l *config.Loader) error {
			e := engines.Of(l.Config)
			if name := os.Getenv(engineVariable); name != "" && !e.chosen && !e.choose(name) {
				return fmt.Errorf(`invalid value %q in %s, it must be "native" or "fasthttp"`, name, engineVariable)
			}
			return nil
		},
		Attach: func(l *config.Loader, s *config.Scope) error {
			room, core := headRoom.Of(l.Config), &httpcore.ScopeOf(s).Core
			*room = max(*room, int(core.HeaderBufferSize+core.LargeHeaderSize*int64(core.LargeHeaderCount)))
			return nil
		},
	}
}

// headRoom is the longest head that any server takes. fasthttp needs it in one buffer.
var headRoom = config.NewState[int]()

func (e *engine) choose(name string) bool {
	e.chosen, e.server = true, nil
	if name == "fasthttp" {
		e.server = &fasthttp.Server{
			Handler:      func(ctx *fasthttp.RequestCtx) { callOf(ctx).handle(ctx, nil) },
			ErrorHandler: func(ctx *fasthttp.RequestCtx, err error) { callOf(ctx).handle(ctx, err) },
			// Before its handler runs, fasthttp would send "100 Continue" and wait for the body's first
			// bytes, where nginx may refuse the request. So it is told of no body, and the exchange reads it.
			HeaderReceived: func(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
				h.Del("Expect")
				h.SetContentLength(0)
				h.ResetConnectionClose()
				return fasthttp.RequestConfig{}
			},
			Concurrency: 1<<31 - 1, NoDefaultServerHeader: true, DisableHeaderNamesNormalizing: true,
			SecureErrorLogMessage: true, Logger: silence{},
		}
	}
	return name == "fasthttp" || name == "native"
}

// engineOf returns the server for c's HTTP/1 requests, or nil. It is called once, before any.
func engineOf(c *config.Config) *fasthttp.Server {
	server := engines.Of(c).server
	if server != nil {
		server.ReadBufferSize = *headRoom.Of(c)
	}
	return server
}

// silence drops fasthttp's own log lines: the request logs what matters, in nginx's words.
type silence struct{}

func (silence) Printf(string, ...any) {}

// engineCall is one request on the fasthttp engine. The exchange keeps the connection
// between requests, so that idle ones, reloads and TLS work as they do on our own loop.
type engineCall struct {
	adapter
	closing bool
	// given is how much of the head fasthttp has read.
	given    int
	headEnd  bool
	refused  error
	status   int
	handled  bool
	whole    bool
	running  sync.WaitGroup
	writeErr error
	// gathered is not nil once the reply is complete, and takes what fasthttp would write in pieces.
	gathered []byte
	// served is closed when fasthttp has let go of the connection.
	served chan struct{}
}

func callOf(ctx *fasthttp.RequestCtx) *engineCall { return ctx.Conn().(engineConn).call }

func newEngineCall(x *exchange, closing bool) *engineCall {
	e := &engineCall{closing: closing, served: make(chan struct{})}
	e.adapter = adapter{exchange: x, carrier: e, released: httpcore.NewSignal()}
	return e
}

// serve has server read and answer the request, and reports whether the response is whole.
func (e *engineCall) serve(server *fasthttp.Server) bool {
	e.out.sender = e
	err := server.ServeConn(engineConn{e.conn.stream(), e})
	if !e.handled { // fasthttp says nothing of a connection that ends
		e.handle(new(fasthttp.RequestCtx), io.ErrUnexpectedEOF)
		err = io.ErrUnexpectedEOF
	}
	if len(e.gathered) > 0 && e.writeErr == nil {
		e.writeErr = e.exchange.send(e.gathered, nil, nil, true)
	}
	close(e.served)
	e.running.Wait()
	if e.writeErr != nil {
		e.out.err = e.writeErr
	}
	return e.whole && e.writeErr == nil && (err == nil || e.status != 0 || e.hijacked)
}

// handle judges the head by nginx's rules, whatever fasthttp made of it, and starts the request.
func (e *engineCall) handle(ctx *fasthttp.RequestCtx, parseErr error) {
	r := e.request
	e.ctx, e.handled = ctx, true
	e.status = e.readHead(r)
	if parseErr != nil {
		e.direct = true // fasthttp does not know the method or version, and may take no other response
		e.state = replyBypassed
		if e.status == 0 {
			r.Logf(errlog.Info, "client sent a request that fasthttp cannot parse: %q", parseErr.Error())
			r.Version, e.status = httpcore.HTTP11, 400
		}
	}
	r.KeepAlive = r.KeepAlive && e.status == 0 && !e.closing
	if parseErr != nil {
		e.whole, e.refused = e.answer(r, e.status), parseErr
		return
	}
	e.running.Add(1)
	e.conn.listener.server.workers.submit(e)
	<-e.released
}

// run implements job.
func (e *engineCall) run(*exchange) {
	e.whole = e.answer(e.request, e.status)
	e.running.Done()
}

func (e *engineCall) leaveContext() bool {
	if e.gathered == nil {
		e.gathered = make([]byte, 0, 512)
	}
	return true
}

func (e *engineCall) streaming() {}

func (e *engineCall) writeStream(p []byte) error {
	if _, err := e.stream.Load().Write(p); err == nil {
		return nil
	}
	<-e.served
	if e.writeErr != nil {
		return e.writeErr
	}
	return httpcore.ErrClientGone
}

func (e *engineCall) takeConnection() error {
	switch e.state {
	case replyPending:
		e.withhold(nil)
	case replyStreaming:
		_ = e.stream.Load().CloseWithError(errCutShort) // it never fails
	case replyEnded, replyBypassed:
	}
	<-e.served
	return e.writeErr
}

// engineConn is the connection as fasthttp sees it: one head, and then the end.
type engineConn struct {
	net.Conn
	call *engineCall
}

var errNoHead = errors.New("the head is not one that fasthttp reads")

// Read leaves what it gives in the exchange, for readHead.
func (c engineConn) Read(p []byte) (int, error) {
	e := c.call
	if e.handled {
		return 0, io.EOF
	}
	if e.headEnd {
		return 0, errNoHead // it ended at a bare line feed
	}
	if e.given == len(e.unread()) {
		if err := e.awaitHead(); err != nil {
			return 0, err
		}
	}
	head := e.unread()
	end := http1.HeadLength(head, e.given)
	if end >= 0 {
		head = head[:end]
	}
	n := copy(p, head[e.given:])
	e.given += n
	e.headEnd = e.given == end
	return n, nil
}

// awaitHead reads more of the head, unless readHead would already refuse what there is.
func (e *engineCall) awaitHead() error {
	r, head := e.request, e.unread()
	if !http1.MayStartRequest(head[:min(len(head), 64)]) {
		return errNoHead
	}
	e.conn.stats.Reading.Add(1)
	defer e.conn.stats.Reading.Add(-1)
	e.conn.socket.SetReadTimeout(max(time.Until(r.Start.Add(r.Scope.Core.HeaderTimeout)), 1))
	return e.fill()
}

func (c engineConn) Write(p []byte) (int, error) {
	e := c.call
	if e.refused != nil {
		return len(p), nil // fasthttp's own refusal, after ours
	}
	if e.gathered != nil {
		e.gathered = append(e.gathered, p...)
	} else if e.writeErr == nil {
		e.writeErr = e.exchange.send(p, nil, nil, false)
	}
	if e.writeErr != nil {
		return 0, e.writeErr
	}
	return len(p), nil
}

// ReadFrom makes fasthttp write each piece of a body of known length as it comes.
func (c engineConn) ReadFrom(body io.Reader) (int64, error) {
	return io.Copy(struct{ io.Writer }{c}, body)
}

// The exchange times and closes the connection.
func (engineConn) Close() error                     { return nil }
func (engineConn) SetDeadline(time.Time) error      { return nil }
func (engineConn) SetReadDeadline(time.Time) error  { return nil }
func (engineConn) SetWriteDeadline(time.Time) error { return nil }
