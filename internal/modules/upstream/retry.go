package upstream

import (
	"errors"
	"io"
	"math"
	"os"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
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
	_ // "updating", which is for caches
	nextOff
	failNoPeer
)

var failureNames = [...]string{
	"error", "timeout", "invalid_header", "non_idempotent",
	"http_500", "http_502", "http_503", "http_504", "http_403", "http_404", "http_429", "updating", "off",
}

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

// errNoPeer means that no peer of the group can be used.
var errNoPeer = errors.New("no live upstreams")

// Run passes the request on and answers it.
func (c *Call) Run(p Protocol) httpcore.Result {
	c.protocol = p
	p.Build()
	c.prepare()
	c.Request.Watch(c, c.heedsClient())
	defer c.end()
	for {
		err := c.tryOnce()
		if err == nil {
			kind := failureOfStatus(c.Reply.Status)
			if kind == 0 || c.triesLeft <= 1 || !c.mayRetry(kind) {
				c.results().count(Answered)
				return c.respond()
			}
			c.failTry(kind, c.Reply.Status)
			continue
		}
		kind, result := c.diagnose(err)
		if kind == 0 {
			return result
		}
		c.failTry(kind, int(result))
		if c.triesLeft == 0 || !c.mayRetry(kind) {
			return result
		}
	}
}

// heedsClient reports whether the call ends when the client leaves. As in nginx, a script's
// subrequest runs to its end, unless lua_check_client_abort stops the script.
func (c *Call) heedsClient() bool { return !c.Options.IgnoreClientAbort && !c.Request.IsSubrequest() }

func (c *Call) prepare() {
	r, o := c.Request, c.Options
	c.choice = balance.Choice{Timeouts: o.Timeouts, TLS: c.Target.TLS}
	if o.bind != nil {
		var ok bool
		text := o.bind.Eval(r)
		c.choice.Local, ok = ParseLocal(text)
		if !ok && text != "" {
			r.Logf(errlog.Error, `invalid local address "%s"`, oneLine(text))
		}
	}
	c.setTries(1)
	if u := c.Target.upstream; u != nil {
		c.setTries(u.group.Tries())
		c.search.Client = r.Remote.Addr()
		if u.hashKey != nil {
			c.search.Key = u.hashKey.Eval(r)
		}
	}
}

func (c *Call) setTries(n int) {
	c.triesLeft = n
	if c.Options.nextTries > 0 {
		c.triesLeft = min(n, c.Options.nextTries)
	}
}

// end lets go of everything, also after a fault in a filter.
func (c *Call) end() {
	c.stopSpool()
	c.finishTry()
	c.dropBuffer()
	c.Request.Unwatch(c)
	c.protocol = nil
}

// tryOnce gets as far as the head of a reply.
func (c *Call) tryOnce() error {
	c.beginTry()
	c.doing("connecting to upstream")
	if err := c.connect(); err != nil {
		return err
	}
	c.doing("sending request to upstream")
	c.sent = true
	c.Conn.Requests++
	c.Conn.Socket.SetWriteTimeout(c.choice.Timeouts.Send)
	c.Conn.Socket.SetReadTimeout(c.choice.Timeouts.Read)
	bodyFollows, err := c.protocol.Send()
	if err != nil {
		return sendError{err}
	}
	c.doing("reading response header from upstream")
	if bodyFollows {
		c.startSender()
	}
	for whole := false; !whole; {
		if !c.protocol.Buffered() {
			if err := c.awaitHead(); err != nil {
				return err
			}
		}
		whole, err = c.protocol.ReadHead()
		if err != nil {
			return err
		}
	}
	t := c.try()
	t.status, t.header, t.received = c.Reply.Status, time.Since(c.tryStart), c.Received
	return nil
}

// choose lets the upstream's script have its say.
func (c *Call) choose(u *Upstream) error {
	last := &c.choice
	*last = balance.Choice{
		LastFailure: last.LastFailure, LastStatus: last.LastStatus, TriesAllowed: math.MaxInt32,
		Timeouts: last.Timeouts, Local: last.Local, TLS: last.TLS,
	}
	if limit := c.Options.nextTries; limit > 0 {
		c.choice.TriesAllowed = max(limit-(c.triesMade+c.triesLeft-1), 0)
	}
	if result := u.chooser(c.Request, &c.choice); result != httpcore.Next {
		return ending(result)
	}
	if c.choice.Recreate {
		c.protocol.Build()
	}
	return nil
}

// mayRetry applies *_next_upstream and its timeout.
func (c *Call) mayRetry(kind failure) bool {
	o := c.Options
	if method := c.Request.Method; c.sent && (method == "POST" || method == "LOCK" || method == "PATCH") {
		kind |= nonIdempotent
	}
	return o.next&(kind|nextOff) == kind && (!c.sent || !c.Streaming) &&
		(o.nextTimeout == 0 || time.Since(c.start) < o.nextTimeout)
}

// failTry gives up the peer in hand.
func (c *Call) failTry(kind failure, status int) {
	c.try().status = status
	c.results().count(resultOf(kind))
	// A pooled connection that the server closed just then says nothing of the server.
	stale := c.reused && kind == failError
	blame := kind != fail403 && kind != fail404
	c.choice.LastFailure, c.choice.LastStatus = balance.Next, status
	if blame {
		c.choice.LastFailure = balance.Failed
	}
	if stale && c.Received == 0 {
		blame = false
		c.search.Forget()
	}
	if !stale {
		c.triesLeft = max(c.triesLeft-1, 0)
	}
	if peer := c.peer; peer != nil && blame {
		c.peer = nil
		c.Target.upstream.doubt(peer.Server)
		if c.Target.upstream.group.Fail(peer, time.Now()) {
			c.Request.Logf(errlog.Warn, "upstream server temporarily disabled")
		}
	}
	c.finishTry()
	c.dropBuffer()
}

// sendError is a failure to write the request.
type sendError struct{ error }

func (e sendError) Unwrap() error { return e.error }

// diagnose logs why a try failed, and returns the status for it. If the kind is 0 the
// peer is not at fault, and the request ends.
func (c *Call) diagnose(err error) (failure, httpcore.Result) {
	r := c.Request
	if cause := c.stopSender(); cause != nil && errors.Is(err, netio.ErrInterrupted) {
		err = cause
	}
	c.dialled.Report(err)
	if end, ok := errors.AsType[ending](err); ok {
		return 0, httpcore.Result(end)
	}
	if client, ok := errors.AsType[*httpcore.Error](err); ok {
		return 0, httpcore.Outcome(client)
	}
	if errors.Is(err, netio.ErrInterrupted) {
		if errors.Is(r.Err(), httpcore.ErrClientGone) {
			r.Logf(errlog.Info, "client prematurely closed connection, so upstream connection is closed too")
			return 0, httpcore.Status(httpcore.StatusClientClosed)
		}
		return 0, httpcore.Abort
	}
	_, sending := errors.AsType[sendError](err)
	if sending {
		c.doing("sending request to upstream")
	}
	kind, level, text := describe(err, sending)
	r.Logf(level, "%s", text)
	if kind == failTimeout {
		return kind, httpcore.Status(504)
	}
	return kind, httpcore.Status(502)
}

// describe words an error as nginx's log does.
func describe(err error, sending bool) (failure, errlog.Level, string) {
	_, badReply := errors.AsType[ReplyError](err)
	_, badCertificate := errors.AsType[backend.CertificateError](err)
	connecting, whileConnecting := errors.AsType[connectError](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return failTimeout, errlog.Error, "upstream timed out " + errlog.Errno(netio.Errno(err))
	case errors.Is(err, errNoPeer):
		return failNoPeer, errlog.Error, err.Error()
	case badReply:
		return failHeader, errlog.Error, oneLine(err.Error())
	case whileConnecting:
		return failError, connecting.level, connecting.text
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return failError, errlog.Error, "upstream prematurely closed connection"
	case badCertificate || netio.Errno(err) == 0:
		return failError, errlog.Error, oneLine(err.Error())
	case sending:
		return failError, errlog.Error, "writev() failed " + errlog.Errno(err)
	}
	return failError, errlog.Error, "recv() failed " + errlog.Errno(err)
}
