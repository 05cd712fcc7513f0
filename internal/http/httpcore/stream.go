package httpcore

import (
	"errors"
	"net"
	"time"

	"gateway/internal/net/netio"
)

// Stream carries one request's bytes. A transport implements it; modules use
// the methods of Request instead. One goroutine may read the body while another
// writes, and a third drains.
type Stream interface {
	// ReadBody reads the decoded body, and answers Expect first. It ends with
	// io.EOF, or fails with an *Error that gives the status.
	ReadBody(p []byte, timeout time.Duration) (int, error)
	// DiscardBody has the rest of the body thrown away. With expect, a client that awaits "100 Continue" gets it.
	DiscardBody(expect bool) error
	// WriteHead queues the head of r.Out. It does not block.
	WriteHead(r *Request)
	// WriteBody queues or sends part of the body, and does not keep p.
	WriteBody(p []byte, flags WriteFlags) error
	// Drain sends what is queued.
	Drain() error
	// TryDrain sends what it can without waiting, and reports whether Drain has nothing left to do.
	TryDrain() (done bool, err error)
	// Pending is the number of bytes queued.
	Pending() int
	// Sent is the number of bytes written or queued, in all and in the head.
	Sent() (total, head int64)
	// Hijack drains, and hands the connection over.
	Hijack() (*Hijacked, error)
	// WatchClient asks for Request.ClientLeft to be called, even if the client has already left.
	WatchClient()
	// InterruptRead makes a ReadBody in progress, or else the next, fail with ErrInterrupted.
	InterruptRead()
	// Interrupt makes every read and write fail from now on.
	Interrupt()
}

// Prereader is a Stream that takes in a body before it is asked for.
type Prereader interface {
	// BodyArrived returns how much ReadBody has left to give, if it need never wait again.
	BodyArrived() (size int, whole bool)
}

// BodyArrived returns how much is left of the client's body, if all of it is known to be at hand.
func (r *Request) BodyArrived() (size int, whole bool) {
	if stream, ok := r.stream.(Prereader); ok {
		size, whole = stream.BodyArrived()
		return size + len(r.body.kept), whole
	}
	return 0, false
}

// TryDrain is Drain for a caller that may not wait. Unless it is done, Drain must follow.
func (r *Request) TryDrain() (done bool, err error) { return r.stream.TryDrain() }

// Hijacked is a client's HTTP/1 connection, for a tunnel or a raw socket. It is
// closed by the transport when the request ends.
type Hijacked struct {
	// Conn is what to read and write: Socket itself, or TLS over it.
	Conn net.Conn
	// Socket is there for timeouts and interruption.
	Socket *netio.Conn
	// Buffered is what had been read beyond the request's head and body so far.
	Buffered []byte
}

// Error is a failure that has been logged, and ends a request with a status.
type Error struct {
	Status int
	Text   string
}

func (e *Error) Error() string { return e.Text }

// The ways that reading a body, writing a response, or waiting can fail.
var (
	ErrClientGone    = &Error{StatusClientClosed, "client closed the connection"}
	ErrClientTimeout = &Error{408, "client timed out"}
	ErrInterrupted   = &Error{StatusClose, "interrupted"}
	ErrBodyTruncated = &Error{400, "client prematurely closed connection"}
	ErrBodyMalformed = &Error{400, "client sent invalid chunked body"}
	ErrBodyTooLarge  = &Error{413, "client intended to send too large body"}
	ErrBodyStorage   = &Error{500, "the request body could not be stored"}
	ErrBodyGone      = &Error{500, "the request body cannot be read again"}

	// ErrResponded means that a header filter sent another response in place of this one.
	ErrResponded = errors.New("a filter replaced the response")
	// ErrEnded means that the last of the body has been written already.
	ErrEnded = errors.New("the response has ended")
	// ErrHeaderSent means that SendHeader was called twice.
	ErrHeaderSent = errors.New("header already sent")
	// ErrAborted means that a filter gave the request up.
	ErrAborted = errors.New("a filter aborted the response")
	// ErrNoHijack means that the request is a subrequest or came by HTTP/2.
	ErrNoHijack = errors.New("the connection cannot be taken over")
)

// Outcome is the Result for an error from one of Request's methods: Done for
// nil, a status for an *Error, and otherwise Abort.
func Outcome(err error) Result {
	if err == nil || errors.Is(err, ErrResponded) {
		return Done
	}
	if failure := (*Error)(nil); errors.As(err, &failure) {
		return Status(failure.Status)
	}
	return Abort
}
