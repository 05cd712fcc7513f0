package upstream

import (
	"errors"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/peers"
)

// failure is a way for a try to fail, or a set of them as in *_next_upstream.
type failure uint16

const (
	failError failure = 1 << iota
	failTimeout
	failHeader
	nonIdempotent
	fail500
	fail502
	fail503
	fail504
	fail403
	fail404
	fail429
	whileUpdating // for *_cache_use_stale
	nextOff
	failNoPeer
)

var failures = [...]failure{peers.Failed: failError, peers.TimedOut: failTimeout, peers.InvalidHeader: failHeader, peers.NoPeer: failNoPeer}

var failureNames = [...]string{
	"error", "timeout", "invalid_header", "non_idempotent",
	"http_500", "http_502", "http_503", "http_504", "http_403", "http_404", "http_429", "updating", "off",
}

// valueFailureNames are the words of a protocol with Traits.Values.
var valueFailureNames = [...]string{"error", "timeout", "invalid_response", 9: "not_found", 12: "off"}

func failureOfStatus(status int) failure {
	switch status {
	case 500:
		return fail500
	case 502:
		return fail502
	case 503:
		return fail503
	case 504:
		return fail504
	case 403:
		return fail403
	case 404:
		return fail404
	case 429:
		return fail429
	}
	return 0
}

// ending is an error that ends the request with no further try. It has been logged.
type ending httpcore.Result

func (ending) Error() string { return "the request has ended" }

// fetch is the part of a call that talks to peers. It is the Source of their replies.
type fetch struct {
	*Call
	sent   bool // some of the request may have reached the peer
	sender *sender
	rate   int64
	failed failure // why Fetch gave no reply, if the upstream is to blame
	// traceparent is the one that the built request has from us, if tries are to change it.
	traceparent string
}

// Fetch tries peers until one gives a reply to use. It leaves the head in c.Reply, and returns
// the source of the body. If there is none, it has logged why, and returns how the request ends.
func (c *Call) Fetch() (Source, httpcore.Result) {
	f := &c.fetch
	if !f.build() {
		return nil, httpcore.Status(500)
	}
	c.Start(c.Request, &c.Options.Settings, &c.Target.Destination, c.Target.TLS)
	c.Request.Watch(c, c.heedsClient()) // last, since it lets the parent of a subrequest go on
	for {
		if c.Request.Span() != nil {
			f.beginSpan()
		}
		err := f.tryOnce()
		if err == nil {
			kind := failureOfStatus(c.Reply.Status)
			if kind == 0 || c.Left() <= 1 || !f.mayRetry(kind) {
				c.Count(peers.Answered)
				return f, httpcore.Next
			}
			f.failSpan(peers.BadStatus, nil)
			f.failTry(peers.BadStatus, c.Reply.Status)
			continue
		}
		failed, result := f.diagnose(err)
		f.failSpan(failed, err)
		if failed == peers.Answered {
			if result == httpcore.Status(502) {
				f.failed = failError // its name did not resolve
			}
			return nil, result
		}
		f.failTry(failed, int(result))
		if c.Left() == 0 || !f.mayRetry(failures[failed]) {
			f.failed = failures[failed]
			return nil, result
		}
	}
}

// doing tells the error log what the request is waiting for. While the client's body is
// read on another goroutine, which may log, the text has to stay as it is.
func (f *fetch) doing(action string) {
	if f.sender == nil || !f.Streaming {
		f.Request.Action = action
	}
}

func (f *fetch) build() bool {
	err := f.protocol.Build()
	if err != nil {
		f.Request.Logf(errlog.Error, "%v", err)
	}
	return err == nil
}

func (f *fetch) connect() error {
	f.doing("connecting to upstream")
	err := f.Next()
	if f.Choice.Recreate {
		if !f.build() {
			return ending(httpcore.Status(500))
		}
		f.reparentRebuilt()
	}
	if err == nil {
		err = f.Connect(&f.Options.Pass.traits.Protocol)
	}
	if err != nil || !f.NeedsHandshake() {
		return err
	}
	f.doing("SSL handshaking to upstream")
	return f.Handshake()
}

// tryOnce gets as far as the head of a reply.
func (f *fetch) tryOnce() error {
	f.sent = false
	f.Reply.reset()
	if err := f.connect(); err != nil {
		return err
	}
	f.doing("sending request to upstream")
	f.sent = true
	f.Conn.Requests++
	f.Conn.SetWriteTimeout(f.Choice.Timeouts.Send)
	f.Conn.SetReadTimeout(f.Choice.Timeouts.Read)
	bodyFollows, err := f.protocol.Send()
	if err != nil {
		return sendError{err}
	}
	f.doing("reading response header from upstream")
	if bodyFollows {
		f.startSender()
	}
	for whole := false; !whole; {
		if !f.protocol.Buffered() {
			if err := f.awaitHead(); err != nil {
				return err
			}
		}
		whole, err = f.protocol.ReadHead()
		if err != nil {
			return err
		}
	}
	t := f.Current()
	t.Status, t.Header, t.Received = f.Reply.Status, f.Elapsed(), f.Received
	if f.Request.Scope.Config.Measured {
		f.CountLatency(t.Header)
	}
	return nil
}

// mayRetry applies *_next_upstream and its timeout.
func (f *fetch) mayRetry(kind failure) bool {
	if method := f.Request.Method; f.sent && (method == "POST" || method == "LOCK" || method == "PATCH") {
		kind |= nonIdempotent
	}
	return f.Options.next&(kind|nextOff) == kind && (!f.sent || !f.Streaming) && f.InTime()
}

func (f *fetch) failTry(result peers.Result, status int) {
	f.Fail(result, status)
	f.finishTry()
	f.dropBuffer()
}

// finishTry ends the try in hand, if there is one.
func (f *fetch) finishTry() {
	_ = f.stopSender() // its failure shows in Reusable
	f.Finish(f.reusable)
	if f.Span != nil {
		f.endSpan()
	}
}

func (f *fetch) reusable() bool { return f.sent && f.protocol.Reusable() }

// sendError is a failure to write the request.
type sendError struct{ error }

func (e sendError) Unwrap() error { return e.error }

// diagnose logs why a try failed, and returns the status for it. If it returns Answered, the
// peer is not at fault, and the request ends.
func (f *fetch) diagnose(err error) (peers.Result, httpcore.Result) {
	r := f.Request
	if cause := f.stopSender(); cause != nil && errors.Is(err, netio.ErrInterrupted) {
		err = cause
	}
	if end, ok := errors.AsType[ending](err); ok {
		return peers.Answered, httpcore.Result(end)
	}
	if fatal, ok := errors.AsType[peers.Fatal](err); ok {
		if f.Current() == nil {
			f.doing("") // the lookup failed
		}
		r.Logf(fatal.Level, "%s", fatal.Text)
		return peers.Answered, httpcore.Status(fatal.Status)
	}
	if client, ok := errors.AsType[*httpcore.Error](err); ok {
		return peers.Answered, httpcore.Outcome(client)
	}
	if errors.Is(err, netio.ErrInterrupted) {
		if errors.Is(r.Err(), httpcore.ErrClientGone) {
			r.Logf(errlog.Info, "client prematurely closed connection, so upstream connection is closed too")
			return peers.Answered, httpcore.Status(httpcore.StatusClientClosed)
		}
		return peers.Answered, httpcore.Abort
	}
	_, sending := errors.AsType[sendError](err)
	if sending {
		f.doing("sending request to upstream")
	}
	failed, level, text := f.Diagnose(err, sending)
	r.Logf(level, "%s", text)
	if _, badReply := errors.AsType[ReplyError](err); badReply {
		failed = peers.InvalidHeader
	}
	if failed == peers.TimedOut {
		return failed, httpcore.Status(504)
	}
	return failed, httpcore.Status(502)
}
