package httpcore

import (
	"slices"
	"time"
)

// Clone prepares a subrequest that runs r's content handler once more, in the same block. Its
// header filters run, but its body goes to output unfiltered, to become part of r's.
func (r *Request) Clone(output Output) (*Request, error) {
	sub, err := r.Subrequest(r.URI, r.Args, ShareVariables, output)
	if err == nil {
		sub.repeat(r)
	}
	return sub, err
}

// Detach is Clone for a request that has no client, and may outlive r. It returns nil if r's
// body is one that ends with r.
func (r *Request) Detach() *Request {
	if r.Body != nil && r.Body.File != nil || r.Body == nil && r.HasBody() {
		return nil
	}
	d := r.withoutClient()
	if r.Main != r {
		// $request_method is the main request's, which may have ended by the time that the copy reads it.
		d.Main = r.withoutClient()
		d.Main.Method = r.Main.Method
	}
	d.CopyValues(&r.Values)
	if r.Body != nil {
		d.SetBody(NewBody(slices.Clone(r.Body.Data)))
	}
	d.repeat(r)
	return d
}

func (r *Request) withoutClient() *Request {
	d := &Request{
		Conn: r.Conn, Address: r.Address, Start: time.Now(), Sequence: r.Sequence, Background: true,
		Line: r.Line, RawHead: r.RawHead, Version: r.Version, ProtocolText: r.ProtocolText,
		RequestURI: r.RequestURI, URI: r.URI, Args: r.Args, Host: r.Host, Headers: slices.Clone(r.Headers),
		Remote: r.Remote, RemoteText: r.RemoteText, Internal: true,
		stream: NoStream, locals: make([]localValue, len(r.locals)),
	}
	d.Main, d.headerOnly = d, true
	d.begin(r.Scope)
	return d
}

// repeat puts r where other is: at its content phase.
func (r *Request) repeat(other *Request) {
	r.Method, r.Scope, r.phase, r.content = other.Method, other.Scope, Content, other.content
	r.Internal, r.Rewritten, r.LocationStale, r.AddURIToAlias = other.Internal, other.Rewritten, other.LocationStale, other.AddURIToAlias
	r.unfiltered = true
	r.CopyCaptures(&other.Values)
}
