package httpcore

import (
	"net/netip"
	"sync"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/httphead"
)

// HTTP's names for what it shares with streams.
type (
	Connection = inbound.Connection
	TLSState   = inbound.TLSState
	Address    = inbound.Address[*VirtualServer]
	Socket     = inbound.Socket[*VirtualServer]
)

// Connection implements inbound.Session.
func (r *Request) Connection() *Connection { return r.Conn }

// Client implements inbound.Session.
func (r *Request) Client() (netip.AddrPort, string) { return r.Remote, r.RemoteText }

// Protocol is an HTTP version.
type Protocol uint8

// The versions.
const (
	HTTP09 Protocol = 9
	HTTP10 Protocol = 10
	HTTP11 Protocol = 11
	HTTP2  Protocol = 20
)

// Request is a request or subrequest. Its strings may be kept; the Request
// itself is reused once it has ended, unless Retain was called.
type Request struct {
	Conn    *Connection
	Address *Address
	// Scope is the block in force. Change it with EnterScope.
	Scope *Scope
	// Main is the client's request, which for that request is itself. Parent is nil there.
	Main, Parent *Request
	Start        time.Time
	// Sequence is $connection_requests.
	Sequence int

	// Line is the request line, and RawHead the whole HTTP/1 head, as they were sent.
	Line, RawHead string
	Method        string
	Version       Protocol
	// ProtocolText is $server_protocol.
	ProtocolText string
	// RequestURI is as it was sent, less any scheme and host. URI is decoded and
	// normalised. Change URI and Args with SetURI and SetArgs.
	RequestURI, URI, Args string
	// Host is the normalised name from the request line or the Host header, or "".
	Host    string
	Headers httphead.Fields
	// ContentLength is the length of the body, or -1 if it is absent or not yet known.
	ContentLength int64
	// Chunked is set when there is a body of unknown length, on HTTP/2 too.
	Chunked bool
	// Body is nil until ReadBody or SetBody.
	Body *Body
	// Received is $request_length.
	Received int64

	// Remote and RemoteText are the client's address, which real_ip may change.
	Remote     netip.AddrPort
	RemoteText string

	// Internal is set on a subrequest, and after an internal redirect or a rewrite.
	Internal bool
	// Rewritten is set once RequestURI no longer describes URI and Args.
	Rewritten bool
	// LocationStale is set when the URI changed and no location was sought for it at
	// once. As in nginx, only an internal redirect to a URI clears it.
	LocationStale bool
	// AddURIToAlias is set by try_files under a regex location's alias.
	AddURIToAlias bool
	// AfterSlash is set by try_files when its root ends with a slash, which nginx takes for the end of an empty URI.
	AfterSlash bool
	// Captured makes a status end a subrequest as it is, with no error_page and no body.
	Captured bool
	// DefaultType, which a captured subrequest must have, gives a type to the head of such a status.
	DefaultType func(*Request)
	// Background is set on a request from Detach. It is logged as a subrequest is.
	Background bool
	// Pipelined is set if the request was already waiting when the one before it ended.
	Pipelined bool
	// KeepAlive may be cleared to close the connection after this request.
	KeepAlive bool

	Out Response

	// Action is what the error log says the request was doing: "while <Action>".
	Action string
	// Upstream, if set, names the upstream in the error log.
	Upstream UpstreamNamer

	stream Stream
	progress
	output
	interruption
	afterwards

	config.Values

	locals   []localValue
	cleanups []Cleaner
	body     BodyReader
	retained bool
	// argsSet makes an empty Args a value of $args, which otherwise has none.
	argsSet bool
	// forAuth is set on the subrequest that AuthSubrequest makes.
	forAuth bool
	// byName has the headers that variables see otherwise than Headers lists them. See indexed.
	byName httphead.Fields
	// hidden names the headers that an auth_request location removed. They stay in Headers, but have no $http_ variable.
	hidden httphead.Fields
}

// Cleaner is something to release when a request ends.
type Cleaner interface{ Clean(r *Request) }

// CleanerFunc makes a function a Cleaner.
type CleanerFunc func(r *Request)

// Clean implements Cleaner.
func (f CleanerFunc) Clean(r *Request) { f(r) }

var requests = sync.Pool{New: func() any { return &Request{locals: make([]localValue, localKeys.Load())} }}

// NewRequest begins a request on the default server of its address. The
// transport fills in the request line and headers, then calls Serve or Refuse.
func NewRequest(conn *Connection, address *Address, stream Stream, start time.Time) *Request {
	r, _ := requests.Get().(*Request)
	r.Conn, r.Address, r.stream, r.Start = conn, address, stream, start
	r.Main, r.Remote, r.RemoteText = r, conn.Remote, conn.RemoteText
	r.begin(address.Default.Scope)
	return r
}

func (r *Request) begin(server *Scope) {
	r.Scope, r.ContentLength, r.Out.ContentLength = server, -1, -1
	r.Values.Begin(server.Scope)
}

// Block implements config.Session.
func (r *Request) Block() *config.Scope { return r.Scope.Scope }

// ClientAddr implements config.Session.
func (r *Request) ClientAddr() netip.Addr { return r.Remote.Addr() }

// ForwardedFor is the X-Forwarded-For fields, joined.
func (r *Request) ForwardedFor() string {
	header, _ := r.Headers.Join("X-Forwarded-For", ",")
	return header
}

// keptFields is the most header fields whose storage a pooled request keeps.
const keptFields = 128

// Release ends the transport's use of the request.
func (r *Request) Release() {
	if r.retained || cap(r.Headers) > keptFields || cap(r.Out.Headers) > keptFields {
		return
	}
	r.Headers.Reset()
	r.Out.Headers.Reset()
	clear(r.locals)
	clear(r.cleanups)
	clear(r.bodyFilters)
	*r = Request{
		Headers: r.Headers, Out: Response{Headers: r.Out.Headers}, Values: r.Emptied(),
		locals: r.locals, cleanups: r.cleanups[:0],
		output: output{bodyFilters: r.bodyFilters[:0]}, interruption: interruption{watchers: r.watchers[:0]},
	}
	requests.Put(r)
}

// Retain keeps the Request from being reused, for one who cannot be sure to
// have let go of it by its end.
func (r *Request) Retain() { r.retained = true }

// OnEnd has c cleaned when the request ends, after its log phase, last added first.
func (r *Request) OnEnd(c Cleaner) { r.cleanups = append(r.cleanups, c) }

// IsSubrequest reports whether another request made this one.
func (r *Request) IsSubrequest() bool { return r.Parent != nil }

// Scheme is "http" or "https".
func (r *Request) Scheme() string {
	if r.Conn.TLS != nil {
		return "https"
	}
	return "http"
}

// SetURI changes $uri. With rematch, a location is sought for it when the
// rewrite phase ends, as by `rewrite ... last`; without, it is as by `break`.
func (r *Request) SetURI(uri string, rematch bool) {
	r.URI, r.Internal, r.Rewritten = uri, true, true
	r.rematch, r.LocationStale = rematch, r.LocationStale || !rematch
}

// Rematching reports whether a location will be sought when this phase ends.
func (r *Request) Rematching() bool { return r.rematch }

// Break cancels the search for a location that SetURI asked for.
func (r *Request) Break() {
	if r.rematch {
		r.rematch, r.LocationStale = false, true
	}
}

// SetArgs changes $args.
func (r *Request) SetArgs(args string) { r.Args, r.argsSet, r.Rewritten = args, true, true }
