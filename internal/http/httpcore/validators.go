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
