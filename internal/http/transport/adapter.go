package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
)

// adapter is the Stream of a request whose response a fasthttp.Server writes. The
// engine and a mounted configuration share it.
//
// fasthttp writes nothing until its handler returns, while a request may flush and
// go on. So the request runs on another goroutine, and the handler returns at the
// first send: with the whole response if that is all, and otherwise with a stream.
type adapter struct {
	*exchange
	carrier carrier
	// ctx may be touched only until released is signalled.
	ctx      *fasthttp.RequestCtx
	released httpcore.Signal

	// The rest is guarded as the outbox's sends are.
	state replyState
	// direct is set for what fasthttp cannot write: a tunnel, or a body that ends with the connection.
	direct     bool
	headerOnly bool
	length     int64
	trailers   httphead.Fields
	stream     atomic.Pointer[io.PipeWriter]
	streamed   int64
}

// carrier is what the engine and a mounted configuration do differently.
type carrier interface {
	// leaveContext ends every use of the RequestCtx, and reports whether the connection can be used again.
	leaveContext() (reusable bool)
	// streaming is called by fasthttp's goroutine before the first of a streamed body is read.
	streaming()
	// writeStream writes a piece of a streamed body within send_timeout, and fails with an *httpcore.Error.
	writeStream(p []byte) error
	// takeConnection makes the exchange's socket ours to write on, in place of a response.
	takeConnection() error
}

// replyState is what fasthttp has been given.
type replyState uint8

const (
	replyPending replyState = iota
	replyStreaming
	replyEnded
	replyBypassed
)

// wholeReplyLimit is the largest piece that is copied, so that send_timeout applies to longer bodies.
const wholeReplyLimit = 64 << 10

var errCutShort = errors.New("the response was cut short")

// WriteHead implements httpcore.Stream.
func (a *adapter) WriteHead(r *httpcore.Request) {
	a.headerOnly, a.length = r.HeaderOnly(), r.Out.ContentLength
	if r.ChunkedResponse() {
		a.length = -1
	} else if a.length < 0 && !a.headerOnly {
		a.direct = true
	}
	a.direct = a.direct || r.Out.Status < 200
	a.exchange.WriteHead(r)
}

// WriteBody implements httpcore.Stream.
func (a *adapter) WriteBody(p []byte, flags httpcore.WriteFlags) error {
	if a.direct {
		return a.exchange.WriteBody(p, flags)
	}
	if a.chunked {
		a.noteFraming(len(p), flags&httpcore.Last != 0)
	}
	return a.out.write(nil, p, nil, flags)
}

// noteFraming counts the framing of a chunk as sent, though it is fasthttp that adds it.
func (a *adapter) noteFraming(size int, last bool) {
	framing := a.framing[:0]
	if size > 0 {
		framing = append(http1.AppendChunkSize(framing, size), http1.CRLF...)
	}
	if last {
		a.trailers = slices.Clone(a.request.Out.Trailers)
		framing = http1.AppendLastChunk(framing, a.trailers)
	}
	a.out.mu.Lock()
	a.out.total += int64(len(framing))
	a.out.mu.Unlock()
}

// TryDrain implements httpcore.Stream. Handing bytes to fasthttp may wait.
func (a *adapter) TryDrain() (bool, error) { return false, nil }

// Hijack implements httpcore.Stream.
func (a *adapter) Hijack() (*httpcore.Hijacked, error) {
	if err := a.Drain(); err != nil {
		return nil, err
	}
	a.out.sendMu.Lock()
	a.direct = true
	err := a.bypass()
	a.out.sendMu.Unlock()
	if err != nil {
		return nil, err
	}
	return a.exchange.Hijack()
}

func (a *adapter) bypass() error {
	if a.state == replyBypassed {
		return nil
	}
	err := a.carrier.takeConnection()
	if err == nil {
		a.state = replyBypassed
	}
	return err
}

func (a *adapter) send(queued, direct, tail []byte, last bool) error {
	if a.direct {
		if err := a.bypass(); err != nil {
			return err
		}
		return a.exchange.send(queued, direct, tail, last)
	}
	if a.state == replyPending {
		_, size := a.out.sent()
		a.setHead(string(queued[:size]))
		queued = queued[size:]
		size = int64(len(queued) + len(direct))
		if a.headerOnly || last && size <= wholeReplyLimit && (a.length < 0 || a.length == size) {
			a.sendWhole(queued, direct)
			return nil
		}
		a.beginStream()
	}
	for _, part := range [...][]byte{queued, direct} {
		if a.length >= 0 {
			part = part[:min(int64(len(part)), a.length-a.streamed)]
		}
		a.streamed += int64(len(part))
		for piece := range slices.Chunk(part, wholeReplyLimit) {
			if err := a.carrier.writeStream(piece); err != nil {
				return err
			}
		}
	}
	if a.state == replyStreaming && (last || a.streamed == a.length) {
		a.state = replyEnded
		_ = a.stream.Load().Close() // it never fails
	}
	return nil
}

// setHead copies the head that WriteHead queued into fasthttp's response.
func (a *adapter) setHead(head string) {
	h := &a.ctx.Response.Header
	line, head, _ := strings.Cut(strings.TrimPrefix(head, "HTTP/1.1 "), http1.CRLF)
	code, reason, _ := strings.Cut(line, " ")
	status, _ := strconv.Atoi(code) // we wrote it
	h.SetStatusCode(status)
	if reason != fasthttp.StatusMessage(status) {
		h.SetStatusMessage([]byte(reason))
	}
	h.SetNoDefaultContentType(true)
	h.DisableNormalizing()
	var codings []string
	for line := range strings.SplitSeq(strings.TrimSuffix(head, http1.CRLF+http1.CRLF), http1.CRLF) {
		name, value, _ := strings.Cut(line, ": ")
		if httphead.EqualFold(name, "Content-Encoding") { // of which fasthttp keeps only the last
			codings = append(codings, value)
			value = strings.Join(codings, ", ")
		}
		if name == "Transfer-Encoding" && a.length < 0 {
			h.SetContentLength(-1) // which keeps its place in the head
		}
		h.Add(name, value)
	}
}

func (a *adapter) sendWhole(queued, direct []byte) {
	response := &a.ctx.Response
	switch {
	case a.headerOnly:
	case a.length < 0: // only a stream is sent in chunks, as nginx would send this
		response.SetBodyStream(bytes.NewReader(slices.Concat(queued, direct)), -1)
		addTrailers(&response.Header, a.trailers)
	default:
		response.SetBody(queued)
		response.AppendBody(direct)
	}
	response.SkipBody = a.headerOnly
	if !a.carrier.leaveContext() {
		response.SetConnectionClose()
	}
	a.state = replyEnded
	a.released.Interrupt()
}

func addTrailers(h *fasthttp.ResponseHeader, trailers httphead.Fields) {
	for _, field := range trailers {
		if h.AddTrailer(field.Name) == nil { // fasthttp leaves out those that RFC 9110 forbids
			h.Add(field.Name, field.Value)
		}
	}
}

func (a *adapter) beginStream() {
	reader, writer := io.Pipe()
	a.stream.Store(writer)
	a.state = replyStreaming
	a.ctx.Response.ImmediateHeaderFlush = true
	a.ctx.Response.SetBodyStream(&replyBody{adapter: a, pipe: reader, header: &a.ctx.Response.Header}, int(a.length))
	a.released.Interrupt()
}

// replyBody is a streamed body, as fasthttp reads it.
type replyBody struct {
	adapter *adapter
	pipe    *io.PipeReader
	header  *fasthttp.ResponseHeader
	begun   bool
}

func (b *replyBody) Read(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		b.adapter.carrier.streaming()
	}
	n, err := b.pipe.Read(p)
	if errors.Is(err, io.EOF) && b.adapter.length < 0 {
		addTrailers(b.header, b.adapter.trailers)
	}
	return n, err
}

// Close is called by fasthttp when the body has ended, or cannot be written.
func (b *replyBody) Close() error {
	b.adapter.carrier.leaveContext() // fasthttp closes the connection itself if the request's body was left
	return b.pipe.Close()
}

// answer is respond, and then lets fasthttp go whatever became of the response.
func (a *adapter) answer(r *httpcore.Request, status int) bool {
	whole := a.respond(r, status)
	a.out.sendMu.Lock()
	defer a.out.sendMu.Unlock()
	switch a.state {
	case replyPending:
		a.carrier.leaveContext()
		a.ctx.SetStatusCode(fasthttp.StatusInternalServerError) // for whatever wraps the handler; it is not sent
		a.withhold(nil)
	case replyStreaming:
		_ = a.stream.Load().CloseWithError(errCutShort) // it never fails
	case replyEnded, replyBypassed:
	}
	a.state = replyEnded
	return whole
}

// withhold has fasthttp write no response, pass the connection to use unless that is nil, and close it.
func (a *adapter) withhold(use fasthttp.HijackHandler) {
	if use == nil {
		use = func(net.Conn) {}
	}
	a.ctx.HijackSetNoResponse(true)
	a.ctx.Hijack(use)
	a.released.Interrupt()
}
