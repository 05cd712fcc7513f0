package httpcore

import (
	"errors"
	"io"
	"slices"
	"time"

	"gateway/internal/sys/errlog"
)

// maxSubrequestDepth is nginx's limit on nesting.
const maxSubrequestDepth = 50

// ErrSubrequestCycle means that subrequests are nested too deeply. It has been logged.
var ErrSubrequestCycle = errors.New("subrequests cycle")

// Variables says what a subrequest sees of its parent's stored variables.
type Variables uint8

// The choices. nginx's own modules share; ngx.location.capture starts afresh.
const (
	ShareVariables Variables = iota
	CopyVariables
	FreshVariables
)

// Output receives a subrequest's body, on the goroutine that runs it. It must not keep p.
type Output func(p []byte, flags WriteFlags) error

// MayNest reports whether r may make a subrequest of its own.
func (r *Request) MayNest() bool {
	depth := 0
	for ; r.Parent != nil; r = r.Parent {
		depth++
	}
	return depth < maxSubrequestDepth
}

// Subrequest prepares a GET for a decoded URI, with a copy of r's headers and
// with its body, if that has been read. The caller may change Method, Headers,
// the body, variables and locals, and then calls Serve, on any goroutine.
// Afterwards the subrequest's Out holds the head. A nil output drops the body.
func (r *Request) Subrequest(path, args string, variables Variables, output Output) (*Request, error) {
	if !r.MayNest() {
		r.Logf(errlog.Error, `subrequests cycle while processing "%s"`, path)
		return nil, ErrSubrequestCycle
	}
	r.Retain()
	sub := &Request{
		Conn: r.Conn, Address: r.Address, Main: r.Main, Parent: r, Start: time.Now(), Sequence: r.Sequence,
		Line: r.Line, RawHead: r.RawHead, Method: "GET", Version: r.Version, ProtocolText: r.ProtocolText,
		RequestURI: r.RequestURI, URI: path, Args: args, Host: r.Host, Headers: slices.Clone(r.Headers),
		Remote: r.Remote, RemoteText: r.RemoteText, Internal: true, Rewritten: true,
		stream: subrequestStream{output}, progress: progress{phase: ServerRewrite}, locals: make([]localValue, len(r.locals)),
	}
	sub.begin(r.Scope.Server.Scope)
	sub.ContentLength, sub.body.discarded = r.ContentLength, r.body.discarded
	if r.Body != nil {
		sub.SetBody(r.Body)
	}
	switch variables {
	case ShareVariables:
		sub.ShareValues(&r.Values)
	case CopyVariables:
		sub.CopyValues(&r.Values)
	case FreshVariables:
	}
	return sub, nil
}

// AuthSubrequest prepares the subrequest of auth_request. It sees the length of
// r's body but not the body, and its response is header-only from the start, so
// that printing does not settle its status. Request headers that it sets are set
// on r too, so it must be served on r's goroutine.
func (r *Request) AuthSubrequest(path string) (*Request, error) {
	sub, err := r.Subrequest(path, "", ShareVariables, nil)
	if err == nil {
		sub.Body, sub.forAuth, sub.headerOnly = nil, true, true
		sub.byName, sub.hidden = slices.Clone(r.byName), slices.Clone(r.hidden)
	}
	return sub, err
}

// BodyWithheld reports whether ContentLength describes a body that this subrequest is not given.
func (r *Request) BodyWithheld() bool { return (r.forAuth || r.Captured) && r.Body == nil }

// NoStream is the Stream of a request that exists only to evaluate variables.
var NoStream Stream = subrequestStream{}

// subrequestStream is the Stream of a request with no client of its own.
type subrequestStream struct{ output Output }

func (s subrequestStream) WriteBody(p []byte, flags WriteFlags) error {
	if s.output == nil {
		return nil
	}
	return s.output(p, flags)
}

func (subrequestStream) ReadBody([]byte, time.Duration) (int, error) { return 0, io.EOF }
func (subrequestStream) DiscardBody(bool) error                      { return nil }
func (subrequestStream) WriteHead(*Request)                          {}
func (subrequestStream) Drain() error                                { return nil }
func (subrequestStream) TryDrain() (bool, error)                     { return true, nil }
func (subrequestStream) Pending() int                                { return 0 }
func (subrequestStream) Sent() (total, head int64)                   { return 0, 0 }
func (subrequestStream) Hijack() (*Hijacked, error)                  { return nil, ErrNoHijack }
func (subrequestStream) WatchClient()                                {}
func (subrequestStream) InterruptRead()                              {}
func (subrequestStream) Interrupt()                                  {}
