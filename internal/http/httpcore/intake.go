package httpcore

import (
	"strings"

	"gateway/internal/config/inbound"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/sys/errlog"
)

// The methods here fill in a new request, by the rules that HTTP/1 and HTTP/2
// share. Each returns 0, or the status with which to Refuse the request.

func (r *Request) reject(status int, format string, args ...any) int {
	r.Logf(errlog.Info, format, args...)
	return status
}

// TakeTarget sets the URI and arguments from a target that starts with "/" or "?".
func (r *Request) TakeTarget(target string) int {
	path := target
	if fragment := strings.IndexByte(path, '#'); fragment >= 0 {
		path = path[:fragment]
	}
	path, args, _ := strings.Cut(path, "?")
	if path == "" {
		path, r.Rewritten = "/", true // so that "?a" is not sent upstream as it is
	}
	path, ok := uri.Normalize(path, r.Scope.Core.MergeSlashes)
	if !ok {
		return r.reject(400, "client sent invalid request")
	}
	r.RequestURI, r.URI, r.Args = target, path, args
	return 0
}

// TakeHost chooses the server. The first host given wins.
func (r *Request) TakeHost(text string) int {
	host, ok := inbound.NormalizeHost(text)
	if !ok {
		return r.reject(400, "client sent invalid host header")
	}
	if r.Host == "" {
		r.Host, r.Scope = host, r.Address.Server(host, r).Scope
	}
	return 0
}

// mustBeUnique reports whether nginx refuses a second field of that name.
func mustBeUnique(name string) bool {
	if c := name[0] | 0x20; c != 'h' && c != 'c' && c != 'i' && c != 't' && c != 'a' && c != 'e' {
		return false
	}
	for _, unique := range [...]string{
		"Host", "Content-Length", "Content-Range", "Transfer-Encoding", "Authorization", "Expect",
		"If-Modified-Since", "If-Unmodified-Since", "If-Match", "If-None-Match", "If-Range",
	} {
		if httphead.EqualFold(name, unique) {
			return true
		}
	}
	return false
}

// TakeField adds a header. odd says that its name has something other than
// letters, digits, hyphens and underscores.
func (r *Request) TakeField(field httphead.Field, odd bool) int {
	if c := &r.Scope.Core; c.IgnoreInvalidHeaders && (odd || !c.Underscores && strings.IndexByte(field.Name, '_') >= 0) {
		return r.reject(0, `client sent invalid header line: "%s: %s"`, field.Name, field.Value)
	}
	if limit := r.Scope.Core.MaxHeaders; limit > 0 && len(r.Headers) >= limit {
		return r.reject(StatusHeaderTooLarge, "client sent too many header lines")
	}
	if mustBeUnique(field.Name) {
		if i := r.Headers.Index(field.Name); i >= 0 {
			return r.reject(400, `client sent duplicate header line: "%s: %s", previous value: "%s: %s"`,
				field.Name, field.Value, r.Headers[i].Name, r.Headers[i].Value)
		}
	}
	r.Headers = append(r.Headers, field)
	if httphead.EqualFold(field.Name, "Host") {
		return r.TakeHost(field.Value)
	}
	return 0
}

// TakeEnd checks the head as a whole, and settles the body's framing.
func (r *Request) TakeEnd() int {
	if r.Host == "" {
		r.Scope = r.Address.Server("", r).Scope
	}
	if r.Version >= HTTP11 && !r.Headers.Has("Host") {
		return r.reject(400, `client sent HTTP/1.1 request without "Host" header`)
	}
	if status := r.takeFraming(); status != 0 {
		return status
	}
	if r.Method == "TRACE" || r.Method == "CONNECT" {
		return r.reject(405, "client sent %s method", r.Method)
	}
	r.Action = ""
	if r.Address.TLS && r.Conn.TLS == nil {
		return r.reject(StatusPlainToTLS, "client sent plain HTTP request to HTTPS port")
	}
	if check := r.Scope.Server.CheckTLS; check != nil && r.Conn.TLS != nil {
		return int(check(r))
	}
	return 0
}

func (r *Request) takeFraming() int {
	length, hasLength := r.Headers.Lookup("Content-Length")
	coding, hasCoding := r.Headers.Lookup("Transfer-Encoding")
	size, ok := httphead.ParseLength(length)
	switch {
	case hasLength && !ok:
		return r.reject(400, `client sent invalid "Content-Length" header`)
	case hasCoding && r.Version < HTTP11:
		return r.reject(400, `client sent HTTP/1.0 request with "Transfer-Encoding" header`)
	case hasCoding && !httphead.EqualFold(coding, "chunked"):
		return r.reject(501, `client sent unknown "Transfer-Encoding": "%s"`, coding)
	case hasCoding && hasLength:
		return r.reject(400, `client sent "Content-Length" and "Transfer-Encoding" headers at the same time`)
	case hasCoding:
		r.Chunked = true
	case hasLength:
		r.ContentLength = size
	}
	return 0
}
