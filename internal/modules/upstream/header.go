package upstream

import (
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
)

// Header is one *_set_header. An empty value leaves the header out.
type Header struct {
	Name  string
	Value *config.Template
}

func setHeader(l *config.Loader, n *conf.Node, o *Options) error {
	value, err := l.Template(n.Args[1])
	o.Headers = Extend(l, n, o.Headers, Header{n.Args[0], value})
	return err
}

// Sets reports whether a *_set_header names the header.
func (o *Options) Sets(name string) bool {
	return slices.ContainsFunc(o.Headers, func(h Header) bool { return httphead.EqualFold(h.Name, name) })
}

// Replaced returns the client's headers that are not passed on: those of *_set_header, and also.
func (o *Options) Replaced(also ...string) Names {
	for _, header := range o.Headers {
		also = append(also, header.Name)
	}
	return NewNames(also)
}

// Names is a short set of header names, made for finding out quickly that a name is not in it.
type Names struct {
	names   []string
	lengths uint64
}

// NewNames returns a set.
func NewNames(names []string) Names {
	set := Names{names: names}
	for _, name := range names {
		set.lengths |= 1 << (len(name) % 64)
	}
	return set
}

// Has ignores case.
func (s Names) Has(name string) bool {
	if s.lengths&(1<<(len(name)%64)) == 0 {
		return false
	}
	for _, member := range s.names {
		if httphead.EqualFold(member, name) {
			return true
		}
	}
	return false
}

// A variable such as $uri can hold a decoded line break. nginx would send it, and so let
// the client write headers, or a second request, to the upstream.

func breaksLine(c byte) bool { return c <= '\r' && (c == '\r' || c == '\n' || c == 0) }

func breaksWord(c byte) bool { return c <= ' ' || c == 0x7f }

// escapeTail writes the unwanted bytes of text[from:] as %XX.
func escapeTail(text []byte, from int, unwanted func(byte) bool) []byte {
	const hex = "0123456789ABCDEF"
	rest := string(text[from:])
	text = text[:from]
	for i := range len(rest) {
		if c := rest[i]; unwanted(c) {
			text = append(text, '%', hex[c>>4], hex[c&15])
		} else {
			text = append(text, c)
		}
	}
	return text
}

// GuardValue makes text[from:] fit for a header's value. Folded lines, as in
// $ssl_client_cert, are joined, and any other line break is escaped.
func GuardValue(text []byte, from int) []byte {
	for _, c := range text[from:] {
		if breaksLine(c) {
			joined := strings.ReplaceAll(string(text[from:]), "\n\t", " ")
			return escapeTail(append(text[:from], joined...), from, breaksLine)
		}
	}
	return text
}

// GuardWord escapes the spaces and control bytes of a method or a URI.
func GuardWord(word string) string {
	for i := range len(word) {
		if breaksWord(word[i]) {
			return string(escapeTail([]byte(word), i, breaksWord))
		}
	}
	return word
}

// RequestURI is the URI as the client sent it or, if it has been changed, made anew.
func RequestURI(r *httpcore.Request) string {
	if !r.Rewritten {
		return r.RequestURI
	}
	path := uri.Escape(r.URI, uri.Path)
	if r.Args == "" {
		return path
	}
	return path + "?" + GuardWord(r.Args)
}

// CanStream reports whether the client has a body that nothing has begun to read.
func CanStream(r *httpcore.Request) bool {
	return r.Body == nil && !r.IsSubrequest() && r.HasBody() && !r.BodyStreamed()
}
