package ngxhttp

import (
	"errors"
	"io"
	"os"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
)

var (
	// rawSockets marks a request whose connection a script has taken.
	rawSockets = httpcore.NewLastingLocal[rawStream]()
)

func reqSocket(L *lua.LState) int {
	lval.CheckCount(L, 0, 1, "expecting zero arguments, but got %d")
	e := optionalEnv(L)
	if e == nil {
		lval.Error(L, "no request found")
	} else if e.IsSubrequest() {
		lval.Error(L, "attempt to read the request body in a subrequest")
	}
	raw, open := lval.Truthy(L.Get(1)), openBodyStream
	if raw {
		open = openRawStream
	}
	stream, problem := open(L, e.Request)
	if problem != "" {
		return lval.Fail(L, problem)
	}
	return lval.Return(L, ngxapi.NewClientSocket(L, stream, raw))
}

// clientLabel names the peer of a request socket.
type clientLabel struct{}

func (clientLabel) String() string { return "the client" }

// A bodyStream is the body of a request, as a socket reads it.
type bodyStream struct {
	clientLabel
	body     *httpcore.BodyReader
	exchange *luahttp.Exchange
}

func openBodyStream(L *lua.LState, r *httpcore.Request) (cosocket.Stream, string) {
	switch {
	case r.Chunked && r.Version != httpcore.HTTP2:
		return nil, "chunked request bodies not supported yet"
	case r.Body != nil || r.BodyStreamed() || rawSockets.Get(r) != nil:
		return nil, "request body already exists"
	case r.BodyDiscarded():
		return nil, "request body discarded"
	case !r.HasBody():
		return nil, "no body"
	}
	exchangeOf(L).MarkBodyRead()
	body := r.BodyReader()
	if r.Version != httpcore.HTTP2 {
		// An empty read answers Expect, which must come before any output.
		var err error
		luart.TaskOf(L).Wait(luart.Wait{On: body, Op: "send to", Peer: clientLabel{}, Long: true, Solo: true}, func() { _, err = body.Read(nil) })
		if err != nil {
			return nil, "test expect failed"
		}
	}
	return bodyStream{body: body, exchange: exchangeOf(L)}, ""
}

func (b bodyStream) Read(p []byte) (int, error) {
	n, err := b.exchange.ReadClient(b.body, p)
	if errors.Is(err, httpcore.ErrClientTimeout) {
		err = os.ErrDeadlineExceeded
	} else if err != nil && !errors.Is(err, io.EOF) {
		err = cosocket.ErrClientAborted
	}
	return n, err
}

func (b bodyStream) SetReadTimeout(d time.Duration) { b.body.Timeout = d }
func (b bodyStream) InterruptRead()                 { b.body.Interrupt() }

// The object has no send method, but a script may borrow another socket's.
func (bodyStream) Write([]byte) (int, error)     { return 0, io.EOF }
func (bodyStream) SetWriteTimeout(time.Duration) {}
func (bodyStream) InterruptWrite()               {}

// A rawStream is the client's connection.
type rawStream struct {
	clientLabel
	*httpcore.Hijacked
	// checkAbort is lua_check_client_abort, under which "closed" reads "client aborted".
	checkAbort bool
	exchange   *luahttp.Exchange
}

func openRawStream(L *lua.LState, r *httpcore.Request) (cosocket.Stream, string) {
	if r.Version == httpcore.HTTP2 {
		lval.Error(L, "http v2 not supported yet")
	}
	if rawSockets.Get(r) != nil {
		return nil, "duplicate call"
	}
	if r.BodyPending() {
		return nil, "pending request body reading in some other thread"
	}
	hijacked, err := exchangeOf(L).TakeConnection(luart.TaskOf(L))
	if err != nil {
		return nil, err.Error()
	}
	stream := &rawStream{Hijacked: hijacked, exchange: exchangeOf(L), checkAbort: exchangeOf(L).Options().CheckClientAbort}
	rawSockets.Set(r, stream)
	return stream, ""
}

func (s *rawStream) Read(p []byte) (int, error) {
	if n := copy(p, s.Buffered); n > 0 {
		s.Buffered = s.Buffered[n:]
		return n, nil
	}
	n, err := s.exchange.ReadClient(s.Conn, p)
	if s.checkAbort && errors.Is(err, io.EOF) {
		err = cosocket.ErrClientAborted
	}
	return n, err
}

func (s *rawStream) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.exchange.Request.AddSent(int64(n))
	return n, err
}

func (s *rawStream) SetReadTimeout(d time.Duration)  { s.Socket.SetReadTimeout(d) }
func (s *rawStream) SetWriteTimeout(d time.Duration) { s.Socket.SetWriteTimeout(d) }
func (s *rawStream) InterruptRead()                  { s.Socket.InterruptRead() }
func (s *rawStream) InterruptWrite()                 { s.Socket.InterruptWrite() }
