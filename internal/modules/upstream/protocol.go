package upstream

import (
	"gateway/internal/http/httphead"
	"gateway/internal/upstream/backend"
)

// Traits are what is constant about a protocol.
type Traits struct {
	backend.Protocol
	// Name is the prefix of its directives.
	Name    string
	Schemes Schemes
	// Hidden are the reply headers that are not passed on by default.
	Hidden []string
	// LogsURI puts the URI behind the peer in the error log.
	LogsURI bool
	// HTTP means that requests have headers, for *_set_header, and that health_check can be used.
	HTTP bool
	// Buffers means that bodies can be buffered, and so cached and stored.
	Buffers bool
	// AppendKey, if set, gives the cache key where the configuration has none.
	AppendKey func(key []byte, c *Call) []byte
	// Values means that a reply is a bare value or nothing. A value is served by range,
	// nothing is the gateway's own 404, and there are no directives about headers.
	Values bool
}

// Body is the body of a reply, as it arrives.
type Body interface {
	// Wait waits for more of the reply. After a timeout it may be called again.
	Wait() error
	// Buffered reports whether more of the reply is at hand, so that Wait is not needed.
	Buffered() bool
	// ReadBody returns what has arrived of the body, in buf or elsewhere, and io.EOF with
	// or after the last of it. A connection that ends too soon gives io.ErrUnexpectedEOF.
	ReadBody(buf []byte) ([]byte, error)
}

// Source is where Respond takes a body from: an upstream, or a stored reply. While the
// client is slow, Body's methods and Release are called from another goroutine.
type Source interface {
	Body
	// Open comes before the first read, if the body is wanted.
	Open(buffering bool)
	// Release may follow io.EOF, to let go of the origin while the client is still served.
	Release()
	// Close is called once, on the request's goroutine. err is io.EOF if the body was read
	// whole, nil if it was not wanted, and otherwise the read's failure, for Close to log.
	Close(err error)
}

// Protocol is the wire format of one request to an upstream. Only Wait, Send and SendBody
// may wait for the network.
type Protocol interface {
	// Build makes the request, and sets the call's URI and Body. Its error is logged, and gives a 500.
	Build() error
	// Send starts a try on c.Conn. If it leaves the body unsent, it returns true, and
	// another goroutine gives that to SendBody while the reply is read.
	Send() (bodyFollows bool, err error)
	SendBody(p []byte, last bool) error
	// StopSending ends a SendBody that waits for something other than the socket.
	StopSending()

	Body
	// ReadHead takes in what has arrived, and reports whether c.Reply is now whole.
	ReadHead() (bool, error)
	// Reusable reports whether the reply has ended and left the connection fit for another request.
	Reusable() bool
	// Pass adds a header of the reply to the response.
	Pass(field httphead.Field) error
}

// ReplyError is a reply that breaks its protocol, in the words of nginx's log.
type ReplyError string

func (e ReplyError) Error() string { return string(e) }

// Reply is the head and trailers of an upstream's reply.
type Reply struct {
	Status int
	// StatusLine is the code and reason as they were sent, if the protocol has them.
	StatusLine string
	// ContentLength is -1 if unknown.
	ContentLength     int64
	Headers, Trailers httphead.Fields
	// Upgrade means that the connection now belongs to another protocol.
	Upgrade bool
	// HasTrailers means that trailers may follow, and are to be passed on.
	HasTrailers bool
	// Unconfirmed is set with io.EOF if the protocol's own end did not come. Such a body is not saved.
	Unconfirmed bool
}

func (reply *Reply) reset() {
	reply.Headers.Reset()
	reply.Trailers.Reset()
	*reply = Reply{ContentLength: -1, Headers: reply.Headers, Trailers: reply.Trailers}
}
