package upstream

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// Protocol is the wire format of one request to an upstream. Only Wait, Send and SendBody
// may wait for the network.
type Protocol interface {
	// Build makes the request, and sets the call's URI and Body.
	Build()
	// Send starts a try on c.Conn. If it leaves the body unsent, it returns true, and
	// another goroutine gives that to SendBody while the reply is read.
	Send() (bodyFollows bool, err error)
	SendBody(p []byte, last bool) error
	// StopSending ends a SendBody that waits for something other than the socket.
	StopSending()

	// Wait waits for more of the reply. After a timeout it may be called again.
	Wait() error
	// Buffered reports whether more of the reply is at hand, so that Wait is not needed.
	Buffered() bool
	// ReadHead takes in what has arrived, and reports whether c.Reply is now whole.
	ReadHead() (bool, error)
	// ReadBody returns what has arrived of the body, in buf or elsewhere, and io.EOF with
	// or after the last of it. A connection that ends too soon gives io.ErrUnexpectedEOF.
	ReadBody(buf []byte) ([]byte, error)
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
}

func (reply *Reply) reset() {
	reply.Headers.Reset()
	reply.Trailers.Reset()
	*reply = Reply{ContentLength: -1, Headers: reply.Headers, Trailers: reply.Trailers}
}

// Call is a request's dealings with upstreams.
type Call struct {
	Request *httpcore.Request
	Options *Options
	Target  *Target
	// URI is the one in the upstream's request, for the log.
	URI string
	// Body is what to send, or nil. With Streaming, it is the client's as it arrives.
	Body      *httpcore.Body
	Streaming bool
	// BodyFits is set by Send if the body can be read and sent without a wait, and so needs no goroutine.
	BodyFits bool

	Conn  *backend.Conn
	Reply Reply
	// Sent and Received are the bytes of this try, which the Protocol counts.
	Sent, Received int64

	protocol Protocol
	http2    bool
	tries    []try // of every pass that the request has made
	progress

	evaluated Target
	named     struct {
		addr netio.Addr
		text string
	}
	buffer    *buffer
	config    *config.Config
	stall     *time.Timer
	idleSpool *spool // the one that stall would fill

	mu          sync.Mutex
	socket      *netio.Conn        // the one to interrupt
	cancel      context.CancelFunc // or the lookup
	interrupted bool
}

// progress is the state of one pass.
type progress struct {
	start, tryStart time.Time
	triesLeft       int
	triesMade       int
	search          balance.Search
	choice          balance.Choice
	visited         []netip.AddrPort // of a name that was resolved for this request

	peer     *balance.Peer // nil unless the group chose
	dialled  dial.Peer
	reused   bool
	sent     bool // some of the request may have reached the peer
	sender   *sender
	spool    *spool
	bodySize int64
	rate     int64
}

var (
	calls     = httpcore.NewLastingLocal[Call]()
	freeCalls = sync.Pool{New: func() any { return new(Call) }}
)

// Begin starts to pass r on as o says. It returns nil if the URL is wrong, which it logs.
func Begin(r *httpcore.Request, o *Options, http2 bool) *Call {
	if o.Pass == nil { // the request has left the if that had it for another
		r.Logf(errlog.Alert, "no upstream configuration")
		return nil
	}
	c := calls.Get(r)
	if c == nil {
		c, _ = freeCalls.Get().(*Call)
		calls.Set(r, c)
		r.OnEnd(c)
	} else if c.protocol != nil {
		c.end() // a header filter is replacing the response of the pass in hand
	}
	c.Request, c.Options, c.config, c.http2 = r, o, r.Scope.Config, http2
	c.URI, c.Body, c.Streaming, c.BodyFits, c.progress, c.interrupted = "", nil, false, false, progress{}, false
	c.Reply.reset()
	var err error
	c.Target, err = o.Pass.evaluate(r, &c.evaluated)
	if err != nil {
		r.Logf(errlog.Error, "%v", err)
		return nil
	}
	r.Upstream = c
	return c
}

// keptFields is the most header fields whose storage a pooled call keeps.
const keptFields = 128

// Clean implements httpcore.Cleaner. The variables of a subrequest are read after its
// end, as by auth_request_set, so its call is not used again.
func (c *Call) Clean(r *httpcore.Request) {
	if r.IsSubrequest() || cap(c.Reply.Headers) > keptFields {
		return
	}
	calls.Set(r, nil)
	r.Upstream = nil
	c.Reply.reset()
	clear(c.tries)
	*c = Call{Reply: c.Reply, tries: c.tries[:0], named: c.named, stall: c.stall, idleSpool: c.idleSpool}
	freeCalls.Put(c)
}

// Interrupt implements httpcore.Interrupter.
func (c *Call) Interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupted = true
	if c.socket != nil {
		c.socket.Interrupt()
	}
	if c.cancel != nil {
		c.cancel()
	}
}

// waitOn says what Interrupt is to end from now on, and reports whether it has been called.
func (c *Call) waitOn(socket *netio.Conn, cancel context.CancelFunc) (interrupted bool) {
	c.mu.Lock()
	c.socket, c.cancel, interrupted = socket, cancel, c.interrupted
	c.mu.Unlock()
	if interrupted {
		c.Interrupt()
	}
	return interrupted
}

// AppendUpstream implements httpcore.UpstreamNamer.
func (c *Call) AppendUpstream(line []byte) []byte {
	if c.triesMade == 0 || c.try().peer == "" {
		return line
	}
	line = append(append(line, c.Target.Scheme...), c.try().peer...)
	if dial.IsUnix(c.try().peer) {
		line = append(line, ':')
	}
	if c.http2 {
		return line
	}
	return append(line, c.URI...)
}

// doing tells the error log what the request is waiting for. While the client's body is
// read on another goroutine, which may log, the text has to stay as it is.
func (c *Call) doing(action string) {
	if c.sender == nil || !c.Streaming {
		c.Request.Action = action
	}
}

// bufferSize is the most that one read of a reply takes.
const bufferSize = 64 << 10

type buffer [bufferSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer {
	b, _ := buffers.Get().(*buffer)
	return b
}

// Buffer returns space to read the reply into. It stays the call's until the body is
// waited for, so that a quiet stream holds none.
func (c *Call) Buffer() []byte {
	if c.buffer == nil {
		c.buffer = newBuffer()
	}
	return c.buffer[:]
}

func (c *Call) dropBuffer() {
	if c.buffer != nil {
		buffers.Put(c.buffer)
		c.buffer = nil
	}
}

// SendTimeout is the limit on each wait to send.
func (c *Call) SendTimeout() time.Duration { return c.choice.Timeouts.Send }
