package httpcore

import (
	"cmp"
	"strings"

	"gateway/internal/http/httphead"
)

// In nginx, how much of a Content-Type is compared with gzip_types and its like
// depends on who set it. Each setter here follows one of those rules.

// SetType sets a type that is compared whole, as those of default_type and types are.
func (o *Response) SetType(value string) { o.ContentType, o.parameters, o.dropped = value, 0, "" }

// DropType leaves the type out of a 304, or out of a status that has no page.
func (o *Response) DropType() { o.ContentType, o.parameters, o.dropped = "", 0, o.MediaType() }

// LastMediaType is MediaType, or the one that was dropped. headers-more compares this.
func (o *Response) LastMediaType() string { return cmp.Or(o.MediaType(), o.dropped) }

// SetTypeAndCharset sets a type that is compared up to its charset parameter,
// which becomes Charset. Upstreams and more_set_headers set types this way.
func (o *Response) SetTypeAndCharset(value string) {
	const name = "charset="
	o.SetType(value)
	for i := range len(value) {
		if value[i] != ';' {
			continue
		}
		if rest := strings.TrimLeft(value[i+1:], " "); httphead.HasPrefixFold(rest, name) {
			o.parameters, o.Charset = len(value)-i, strings.Trim(rest[len(name):], `"`)
			return
		}
	}
}

// setTypeUpToSemicolon sets a type that is compared without any parameter, as a script's is.
func (o *Response) setTypeUpToSemicolon(value string) {
	mediaType, _, _ := strings.Cut(value, ";")
	o.ContentType, o.parameters = value, len(value)-len(mediaType)
}

// MediaType is the part of ContentType that lists of types are compared with.
func (o *Response) MediaType() string {
	return o.ContentType[:max(len(o.ContentType)-o.parameters, 0)]
}

// FullContentType is the Content-Type header that will be sent.
func (o *Response) FullContentType() string {
	charset := cmp.Or(o.WantedCharset, o.Charset)
	if charset == "" || o.ContentType == "" || o.parameters > 0 || httphead.ContainsFold(o.ContentType, "charset=") {
		return o.ContentType
	}
	return o.ContentType + "; charset=" + charset
}
