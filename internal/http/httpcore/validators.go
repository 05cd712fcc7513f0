package httpcore

import (
	"slices"
	"strings"
	"time"

	"gateway/internal/http/httphead"
)

// BodyChanges drops what no longer holds once a filter rewrites the body: its
// length, and the offer of ranges. An ETag becomes weak.
func (o *Response) BodyChanges() {
	o.ClearLength()
	o.ClearRanges()
	switch etag := o.Headers.Get("ETag"); {
	case strings.HasPrefix(etag, `"`):
		o.Headers.Set("ETag", "W/"+etag)
	case etag != "" && !strings.HasPrefix(etag, "W/"):
		o.Headers.Del("ETag")
	}
}

// AddChallenge adds a WWW-Authenticate header of an access handler.
func (o *Response) AddChallenge(value string) {
	o.Headers.Add("WWW-Authenticate", value)
	o.challenge = value
}

// replaceChallenge changes the header that AddChallenge last added, if it is still there, and no other.
func (o *Response) replaceChallenge(name, value string) bool {
	for i, field := range slices.Backward(o.Headers) {
		if field.Value != o.challenge || !httphead.EqualFold(field.Name, name) {
			continue
		}
		o.Headers[i], o.challenge = httphead.Field{Name: name, Value: value}, value
		if value == "" {
			o.Headers = slices.Delete(o.Headers, i, i+1)
		}
		return true
	}
	return false
}

// dropLastChallenge removes the one WWW-Authenticate that nginx keeps track of.
func (o *Response) dropLastChallenge() {
	for i, field := range slices.Backward(o.Headers) {
		if httphead.EqualFold(field.Name, "WWW-Authenticate") {
			o.Headers = slices.Delete(o.Headers, i, i+1)
			return
		}
	}
}

// ClearRanges withdraws the offer of ranges.
func (o *Response) ClearRanges() {
	o.AllowRanges = false
	o.Headers.Del("Accept-Ranges")
}

// ClearLastModified removes the time, however it was set.
func (o *Response) ClearLastModified() {
	o.LastModified = time.Time{}
	o.Headers.Del("Last-Modified")
}
