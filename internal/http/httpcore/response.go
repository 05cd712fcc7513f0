package httpcore

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// Response is the head of a response, until SendHeader sends it.
//
// As in nginx, the head is written in this order: Server, Date, ContentType,
// ContentLength, LastModified, Location, the framing and Connection, Vary, then
// Headers. A Server, Date, Content-Length or Last-Modified in Headers takes the
// place of the built-in one, and with an empty value leaves it out.
type Response struct {
	Status int
	// StatusLine, if set, is the text after "HTTP/1.1 ", such as an upstream's "200 Fine".
	StatusLine string
	// ContentType is the whole header; set it with SetType, and never put it in
	// Headers. Charset is added to it unless it has parameters.
	ContentType, Charset string
	// WantedCharset is that of X-Accel-Charset, which takes the place of Charset.
	WantedCharset string
	// parameters is the length of the end of ContentType that MediaType leaves out.
	parameters int
	// dropped is the media type before DropType.
	dropped string
	// challenge is the value that AddChallenge last added.
	challenge string
	// modifiedCleared keeps LastModified from being sent, though a later handler sets it.
	modifiedCleared bool
	// locationUntracked is set when the Location in Headers is one that nginx does not know as such.
	locationUntracked bool
	// ContentLength is -1 if unknown. It frames the body, so keep it true to any field in Headers.
	ContentLength int64
	// LastModified is the zero time if unknown.
	LastModified time.Time
	// Location is one of our own redirects, which is made absolute if it starts with
	// a slash. One in Headers is sent as it is.
	Location string
	Headers  httphead.Fields
	// Trailers may be added until the last write. ExpectTrailers must be set before SendHeader.
	Trailers       httphead.Fields
	ExpectTrailers bool
	// Vary adds "Vary: Accept-Encoding", for gzip_vary.
	Vary bool
	// AllowRanges lets the range filter cut the body; NoConditionals keeps the not-modified filter away.
	AllowRanges, NoConditionals bool
	// ErrorStatus, if not 0, replaces Status when the head is sent, as after error_page.
	ErrorStatus int
}

// ClearLength makes the length unknown, for a filter that changes the body.
func (o *Response) ClearLength() {
	o.ContentLength = -1
	o.Headers.Del("Content-Length")
}

// SetLocation sets one of our own redirects, in place of any other. As in nginx, a
// path that a script put in Headers is not known as one, and stays.
func (o *Response) SetLocation(target string) {
	o.Headers = slices.DeleteFunc(o.Headers, func(f httphead.Field) bool {
		return httphead.EqualFold(f.Name, "Location") && !strings.HasPrefix(f.Value, "/")
	})
	o.Location = ""
	if strings.HasPrefix(target, "/") {
		o.Location = target
	} else {
		o.Headers.Add("Location", target)
	}
}

// Reset forgets the head, keeping ErrorStatus.
func (o *Response) Reset() {
	o.Headers.Reset()
	*o = Response{ContentLength: -1, Headers: o.Headers, ErrorStatus: o.ErrorStatus}
}

// FilterOrder is a filter's place; lower sees the response first, as in OpenResty's build.
type FilterOrder uint8

// The places.
const (
	FilterSlice FilterOrder = iota
	FilterNotModified
	FilterHeadersMore
	FilterLua
	FilterEcho
	FilterHeaders
	FilterUserID
	FilterGunzip
	FilterSub
	FilterCharset
	FilterSSI
	FilterAddition // after those that change a body, which do not see what it adds
	FilterZstd
	FilterBrotli
	FilterGzip
	FilterRange
)

// HeaderFilter may change r.Out, and call AddBodyFilter. It returns Next, Abort,
// or a Status to send that page in place of the response.
type HeaderFilter func(r *Request) Result

// BodyFilter passes a response's body on to next, changed as it likes. It must
// pass on the flags: Hold with every write, and Flush and Last with the final
// one. It must not keep or change p.
type BodyFilter interface {
	FilterBody(next Writer, p []byte, flags WriteFlags) error
}

// WriteFlags say what should follow a write.
type WriteFlags uint8

const (
	// Flush sends everything written so far.
	Flush WriteFlags = 1 << iota
	// Last ends the body, and flushes.
	Last
	// Hold only queues, and never waits for the network; Drain sends. Filters still see Flush and Last.
	Hold
)

// output is how far the response has got.
type output struct {
	bodyFilters            []BodyFilter
	headerSent, headerOnly bool
	ended, hijacked        bool
	unfiltered             bool // body filters are dropped
	filterAborted          bool
	unsentDropped          bool
	replacements           int
	tunnelled              int64
	rate, rateAfter        int64
	rateSet                bool
}

// Writer is the rest of the chain of body filters.
type Writer struct {
	r    *Request
	next int
}

// Request is the request whose body is being written.
func (w Writer) Request() *Request { return w.r }

// Write passes p on.
func (w Writer) Write(p []byte, flags WriteFlags) error {
	r := w.r
	if w.next < len(r.bodyFilters) {
		return r.bodyFilters[w.next].FilterBody(Writer{r, w.next + 1}, p, flags)
	}
	if r.hijacked {
		return nil // only the filters are told of a tunnel's end
	}
	if r.rate > 0 && flags&Hold == 0 {
		return r.writePaced(p, flags)
	}
	return r.stream.WriteBody(p, flags)
}

// AddBodyFilter filters this response's body. Call it from a header filter.
func (r *Request) AddBodyFilter(f BodyFilter) {
	if !r.unfiltered {
		r.bodyFilters = append(r.bodyFilters, f)
	}
}

// BodyFiltered reports, after SendHeader, whether the body passes through any filter.
func (r *Request) BodyFiltered() bool { return len(r.bodyFilters) > 0 }

// HeaderSent reports whether SendHeader has been called.
func (r *Request) HeaderSent() bool { return r.headerSent }

// HeaderOnly reports that the response has no body. Of HEAD, 204 and 304 that is known after SendHeader.
func (r *Request) HeaderOnly() bool { return r.headerOnly }

// OmitBody says before SendHeader that the response will have no body.
func (r *Request) OmitBody() { r.headerOnly = true }

// Replaced reports whether a header filter has asked for another response.
func (r *Request) Replaced() bool { return r.replacements > 0 }

// SendHeader runs the header filters and queues the head. It waits for the
// network only if a filter replaces the response.
func (r *Request) SendHeader() error { return r.SendHeaderWith((*Request).ReplaceResponse) }

// SendHeaderWith is SendHeader for a caller that may not wait unawares. If a
// filter refuses the response, replace must call ReplaceResponse with its result.
func (r *Request) SendHeaderWith(replace func(*Request, Result) error) error {
	if r.headerSent {
		r.Logf(errlog.Alert, "header already sent")
		return ErrHeaderSent
	}
	if r.inPostAction {
		r.headerSent, r.ended = true, true
		return nil
	}
	out := &r.Out
	if out.ErrorStatus != 0 {
		out.Status, out.StatusLine = out.ErrorStatus, ""
	}
	for _, filter := range r.Scope.filters {
		if r.Captured && filter.order > FilterLua {
			break // ngx.location.capture takes the response at this place in the chain
		}
		if result := filter.run(r); result != Next {
			return replace(r, result)
		}
	}
	r.headerSent = true
	r.headerOnly = r.headerOnly || r.Method == "HEAD" || r.Parent == nil && (out.Status == 204 || out.Status == 304)
	if r.Parent == nil {
		r.finishHead()
	}
	r.stream.WriteHead(r)
	if r.headerOnly {
		r.ended = true
		return r.stream.WriteBody(nil, Last|Hold)
	}
	return nil
}

// ReplaceResponse answers with a status page when a header filter asks for one.
func (r *Request) ReplaceResponse(result Result) error {
	// A filter may refuse the page as well, but not for ever.
	r.replacements++
	if result > 0 && r.replacements <= maxURIChanges {
		r.bodyFilters = r.bodyFilters[:0]
		if result != Status(416) { // which keeps its Content-Range
			r.Out.Reset()
		}
		if r.settle(result) == Done {
			return ErrResponded
		}
	}
	r.filterAborted = true
	return ErrAborted
}

func (r *Request) finishHead() {
	out, c := &r.Out, &r.Scope.Core
	if out.Status == 204 && out.StatusLine == "" { // an upstream's head is left as it is
		out.SetType("")
		out.ContentLength, out.LastModified = -1, time.Time{} // fields in Headers stay
	}
	out.ContentType = out.FullContentType()
	if out.modifiedCleared || out.Status != 200 && out.Status != 206 && out.Status != 304 {
		out.LastModified = time.Time{}
	}
	if strings.HasPrefix(out.Location, "/") && c.AbsoluteRedirect {
		out.Location = r.origin() + out.Location
	}
	if c.limitRate != nil && !r.rateSet {
		r.rate, _ = nginxconf.ParseSize(c.limitRate.Eval(r))
	}
	if c.limitRateAfter != nil {
		r.rateAfter, _ = nginxconf.ParseSize(c.limitRateAfter.Eval(r))
	}
}

// origin is the scheme, host and port of an absolute redirect.
func (r *Request) origin() string {
	c, host := &r.Scope.Core, r.Host
	switch {
	case c.ServerNameInRedirect:
		host = r.Scope.Server.Name
	case host == "" && r.Conn.Local.Addr().Is6():
		host = "[" + r.Conn.LocalText + "]"
	case host == "":
		host = r.Conn.LocalText
	}
	usual := uint16(80)
	if r.Conn.TLS != nil {
		usual = 443
	}
	if port := r.Conn.Local.Port(); c.PortInRedirect && port != usual && port != 0 {
		host += ":" + strconv.Itoa(int(port))
	}
	return r.Scheme() + "://" + host
}

// ServerHeader is the value of the Server header.
func (r *Request) ServerHeader() string {
	if r.Scope.Core.ServerTokens == 0 {
		return "nginx"
	}
	return "nginx/" + config.Version
}

// Write sends part of the body through the filters, after SendHeader. Without
// flags it is sent once postpone_output bytes have gathered. It does not keep p.
// The body of a response that has none is dropped.
func (r *Request) Write(p []byte, flags WriteFlags) error {
	switch {
	case r.headerOnly && flags&Hold == 0:
		return r.Drain()
	case r.headerOnly:
		return nil
	case r.ended:
		return ErrEnded
	}
	r.ended = flags&Last != 0
	return Writer{r: r}.Write(p, flags)
}

// Drain sends what is queued, and waits until it has gone. It may be called from
// another goroutine, even while the request's own writes with Hold.
func (r *Request) Drain() error { return r.stream.Drain() }

// DropUnsent gives up output that postpone_output still holds back, as nginx does when a script fails.
func (r *Request) DropUnsent() {
	r.unsentDropped = !r.ended && r.Version < HTTP2 && int64(r.Pending()) < r.Scope.Core.PostponeOutput
}

// Pending is the number of bytes queued and not yet sent.
func (r *Request) Pending() int { return r.stream.Pending() }

// Respond discards the request's body and sends a whole response, of the default type unless r.Out has one.
func (r *Request) Respond(status int, body []byte) Result {
	if err := r.DiscardBody(); err != nil {
		return Outcome(err)
	}
	r.Out.Status, r.Out.ContentLength = status, int64(len(body))
	r.SetDefaultType()
	if err := r.SendHeader(); err != nil {
		return Outcome(err)
	}
	if r.Parent != nil && len(body) == 0 {
		r.ended = true // nginx sends no end for it, so a script sees it as truncated
		return Done
	}
	return Outcome(r.Write(body, Last))
}

// Hijack sends what is queued and hands over the client's connection: after a
// 101's SendHeader for a tunnel, or with no head at all for a raw socket.
func (r *Request) Hijack() (*Hijacked, error) {
	if r.inPostAction {
		return nil, ErrNoHijack
	}
	hijacked, err := r.stream.Hijack()
	if err == nil {
		r.hijacked, r.headerSent, r.KeepAlive = true, true, false
	}
	return hijacked, err
}

// AddSent counts bytes written to a hijacked connection.
func (r *Request) AddSent(n int64) { r.tunnelled += n }

// BytesSent is $bytes_sent and $body_bytes_sent.
func (r *Request) BytesSent() (total, body int64) {
	total, head := r.Main.stream.Sent()
	total += r.tunnelled
	return total, max(total-head, 0)
}

// FinalStatus is $status.
func (r *Request) FinalStatus() int {
	switch {
	case r.Out.ErrorStatus != 0:
		return r.Out.ErrorStatus
	case r.Out.Status == 0 && r.Version == HTTP09:
		return 9
	}
	return r.Out.Status
}
