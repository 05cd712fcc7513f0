package upstream

import (
	"sync"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/dial"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/peers"
)

// Call is a request's dealings with upstreams.
type Call struct {
	peers.Tries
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

	// HeadAsGet asks for a HEAD to be sent as a GET, whose reply can be cached.
	HeadAsGet bool

	// Reply is filled by Fetch, or from a stored reply, for Respond.
	Reply Reply

	protocol  Protocol
	fetch     fetch
	response  response
	cache     caching
	evaluated Target
	buffer    *buffer
}

var (
	calls     = httpcore.NewLastingLocal[Call]()
	freeCalls = sync.Pool{New: func() any { return new(Call) }}
)

// Begin starts to pass r on as o says. It returns nil if the URL is wrong, which it logs.
func Begin(r *httpcore.Request, o *Options) *Call {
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
		c.End() // a header filter is replacing the response of the pass in hand
	}
	c.NewPass()
	c.Request, c.Options, c.fetch, c.response.Call = r, o, fetch{Call: c}, c
	c.URI, c.Body, c.Streaming, c.BodyFits = "", nil, false, false
	c.HeadAsGet, c.cache = false, caching{key: c.cache.key[:0]}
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
	if r.IsSubrequest() || cap(c.Reply.Headers) > keptFields || cap(c.cache.key) > bufferSize {
		return
	}
	calls.Set(r, nil)
	r.Upstream = nil
	c.Reply.reset()
	c.Reset()
	c.cache = caching{key: c.cache.key[:0]}
	c.Request, c.Options, c.Target, c.URI, c.Body, c.evaluated = nil, nil, nil, "", nil, Target{}
	freeCalls.Put(c)
}

// Run passes the request on and answers it.
func (c *Call) Run(p Protocol) httpcore.Result {
	c.Open(p)
	defer c.End()
	if c.Options.cache.zoneName != nil {
		return c.runCached()
	}
	source, result := c.Fetch()
	if source == nil {
		return result
	}
	return c.Respond(source)
}

// Open comes before Fetch and Respond, and End must follow.
func (c *Call) Open(p Protocol) { c.protocol = p }

// heedsClient reports whether the call ends when the client leaves. As in nginx, a script's
// subrequest runs to its end, unless lua_check_client_abort stops the script. So does
// the fetch of a reply that may be saved.
func (c *Call) heedsClient() bool {
	return !c.Options.ignoreClientAbort && !c.Request.IsSubrequest() && !c.cache.storable && !c.Options.store.on
}

// End lets go of everything, also after a fault in a filter.
func (c *Call) End() {
	c.response.stopSpool()
	c.response.close(nil)
	c.response.stopSaving()
	c.fetch.finishTry()
	c.cache.unlock()
	c.cache.closeEntry()
	if zone := c.cache.zone; zone != nil && c.protocol != nil && !c.Request.Background {
		zone.Requests[c.cache.status].Add(1)
	}
	c.dropBuffer()
	c.Request.Unwatch(c)
	c.protocol = nil
}

// AppendUpstream implements httpcore.UpstreamNamer.
func (c *Call) AppendUpstream(line []byte) []byte {
	try := c.Current()
	if try == nil || try.Peer == "" {
		return line
	}
	line = append(append(line, c.Target.Scheme...), try.Peer...)
	if dial.IsUnix(try.Peer) {
		line = append(line, ':')
	}
	if c.Options.Pass.traits.LogsURI {
		line = append(line, c.URI...)
	}
	return line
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
