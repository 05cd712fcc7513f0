package luahttp

import (
	"errors"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
)

// The texts of these errors are what the output functions return to scripts.
var (
	ErrRawSocket      = errors.New("raw request socket acquired")
	ErrHeaderOnly     = errors.New("header only")
	ErrSeenEOF        = errors.New("seen eof")
	ErrBuffering      = errors.New("buffering")
	ErrHTTP10         = errors.New("http 1.0 buffering")
	ErrNothingToFlush = errors.New("nothing to flush")
	ErrOutput         = errors.New("nginx output filter error")
	ErrTimeout        = errors.New("timeout")
	ErrClientAborted  = errors.New("client aborted")
)

// output is how far a script's own response has got.
type output struct {
	headersSet, typeSet bool
	// headTried is set even if a filter refused the head.
	headTried, bodyBegun, eof bool
	rawSocket                 bool
	// failure is why nothing more can be sent.
	failure error
	// buffering holds an HTTP/1.0 response back in buffered, to give it a length.
	buffering bool
	buffered  []byte
	sender    sender
}

// HeadersSent reports whether it is too late to change the response's head.
func (x *Exchange) HeadersSent() bool { return x.headTried || x.Request.HeaderSent() }

// Writable returns why a script may not add to the body, or nil.
func (x *Exchange) Writable() error {
	switch {
	case x.rawSocket:
		return ErrRawSocket
	case x.Request.HeaderOnly():
		return ErrHeaderOnly
	case x.eof:
		return ErrSeenEOF
	}
	return nil
}

// Print adds p to the body. It does not wait for the client, and does not keep p.
func (x *Exchange) Print(t *luart.Task, p []byte) error {
	if len(p) == 0 {
		return x.SendHeaders(t)
	}
	x.bodyBegun = true
	return x.inTurn(t, func(hold httpcore.WriteFlags) error { return x.write(p, hold) })
}

// SendHeaders queues the response's head, unless that has been done.
func (x *Exchange) SendHeaders(t *luart.Task) error {
	if x.HeadersSent() {
		return nil
	}
	return x.inTurn(t, func(httpcore.WriteFlags) error { return x.sendHead() })
}

// Flush starts to send all that has been printed, and with wait sees it gone.
func (x *Exchange) Flush(t *luart.Task, wait bool) error {
	wait = wait && !x.Request.IsSubrequest()
	switch err := x.Writable(); {
	case err != nil:
		return err
	case x.buffering:
		return ErrBuffering
	case !x.HeadersSent() || !x.bodyBegun && !wait:
		return ErrNothingToFlush
	}
	if err := x.inTurn(t, func(hold httpcore.WriteFlags) error { return x.write(nil, httpcore.Flush|hold) }); err != nil {
		return err
	}
	if done, err := x.Request.TryDrain(); err != nil {
		return ErrOutput
	} else if done {
		return nil
	}
	if !wait {
		x.sender.start(x.Request)
		return nil
	}
	switch err := x.sender.flush(t, x.Request); {
	case err == nil:
		return nil
	case errors.Is(err, httpcore.ErrClientTimeout):
		return ErrTimeout
	}
	return ErrClientAborted
}

// EOF ends the response while the script runs on.
func (x *Exchange) EOF(t *luart.Task) error {
	switch {
	case x.rawSocket:
		return ErrRawSocket
	case x.eof:
		return ErrSeenEOF
	}
	return x.inTurn(t, func(hold httpcore.WriteFlags) error {
		if err := x.write(nil, httpcore.Last|hold); err != nil {
			return err
		}
		return x.sender.push(x.Request)
	})
}

// TakeConnection sends what is queued and gives a script the client's
// connection, which ends all other output.
func (x *Exchange) TakeConnection(t *luart.Task) (hijacked *httpcore.Hijacked, err error) {
	if x.buffering {
		return nil, ErrHTTP10
	}
	t.Wait(luart.Wait{Op: "send to the client", Long: true, Solo: true}, func() {
		x.sender.wait()
		hijacked, err = x.Request.Hijack()
	})
	if err == nil {
		x.rawSocket = true
		x.MarkBodyRead()
	}
	return hijacked, err
}

// finish ends the response once the handler has, and holds no lock.
func (x *Exchange) finish() httpcore.Result {
	if x.failure == nil && !x.eof && !x.rawSocket {
		x.failure = x.write(nil, httpcore.Last)
	}
	if x.failure != nil && !errors.Is(x.failure, httpcore.ErrResponded) && !x.Request.HeaderSent() {
		return httpcore.Abort
	}
	return httpcore.Outcome(x.failure)
}

// inTurn runs a step of output for a binding. The step only queues, so other
// requests see no gap in the script's turn, as in nginx. But limit_rate has to
// sleep, so there the step gives the lock up.
func (x *Exchange) inTurn(t *luart.Task, step func(hold httpcore.WriteFlags) error) error {
	switch r := x.Request; {
	case x.failure != nil:
	case r.Paced():
		t.Wait(luart.Wait{Op: "send to the client", Long: true, Solo: true}, func() {
			x.sender.wait()
			x.failure = step(0)
		})
	default:
		x.holder = t
		defer func() { x.holder = nil }()
		x.failure = step(httpcore.Hold)
		if x.failure == nil {
			x.failure = x.sender.consider(r)
		}
	}
	if x.failure != nil {
		return ErrOutput
	}
	return nil
}

func (x *Exchange) write(p []byte, flags httpcore.WriteFlags) error {
	r, last := x.Request, flags&httpcore.Last != 0
	if r.Method == "HEAD" {
		r.OmitBody()
	}
	if !x.HeadersSent() && r.Version < httpcore.HTTP11 && r.Out.ContentLength < 0 && x.Options().HTTP10Buffering {
		x.buffering = true
	}
	if x.buffering && !x.HeadersSent() {
		x.prepareHead()
		x.buffered = append(x.buffered, p...)
		if !last && r.Method != "HEAD" {
			return nil
		}
		p, x.buffered = x.buffered, nil
		if r.Method != "HEAD" {
			r.Out.ContentLength = int64(len(p))
		}
		if err := x.queueHead(); err != nil {
			return err
		}
	}
	if err := x.sendHead(); err != nil {
		return err
	}
	if flags&httpcore.Hold != 0 && r.Scope.Core.PostponeOutput <= 1 {
		// The head is not to wait for the body either.
		if err := x.sender.consider(r); err != nil {
			return err
		}
	}
	x.eof = last || r.HeaderOnly()
	if last {
		if err := r.DiscardBody(); err != nil {
			return err
		}
	}
	return r.Write(p, flags)
}

func (x *Exchange) sendHead() error {
	if x.HeadersSent() {
		return nil
	}
	x.prepareHead()
	if x.buffering {
		return nil
	}
	return x.queueHead()
}

func (x *Exchange) prepareHead() {
	r := x.Request
	if r.Out.Status == 0 {
		r.Out.Status = 200
	}
	if !x.typeSet && r.Out.Status != 304 {
		setDefaultType(r)
	}
	x.typeSet = true
	if !x.headersSet {
		// These would describe some other body, set up before a redirect.
		r.Out.ClearLength()
		r.Out.AllowRanges = false
		r.Out.Headers.Del("Accept-Ranges")
	}
}

func setDefaultType(r *httpcore.Request) {
	if Settings.Of(r.Block()).UseDefaultType {
		r.SetDefaultType()
	}
}

func (x *Exchange) queueHead() error {
	err := x.Request.SendHeaderWith(x.replaceResponse)
	x.headTried = true
	return err
}

// replaceResponse sends the page that a header filter asked for. It may come
// from an error_page that waits, so the lock is given up.
func (x *Exchange) replaceResponse(r *httpcore.Request, result httpcore.Result) (err error) {
	t := x.holder
	if t == nil {
		return r.ReplaceResponse(result)
	}
	x.holder = nil
	t.Wait(luart.Wait{Op: "error page", Solo: true}, func() { err = r.ReplaceResponse(result) })
	return err
}
