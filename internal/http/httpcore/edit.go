package httpcore

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config/inbound"
	"gateway/internal/http/httphead"
)

// ErrBadHeader means that a value does not suit its header, as a Content-Length that is no number.
var ErrBadHeader = errors.New("failed to set header")

// The headers of which nginx keeps one, so that adding a value replaces it.
var (
	singleInRequest = []string{
		"Host", "Connection", "If-Modified-Since", "If-Unmodified-Since", "If-Match", "If-None-Match", "User-Agent",
		"Referer", "Content-Length", "Content-Type", "Range", "If-Range", "Transfer-Encoding", "Expect", "Upgrade",
		"Accept-Encoding", "Via", "Authorization", "Keep-Alive", "X-Real-IP", "Depth", "Destination", "Overwrite", "Date",
	}
	singleInResponse = []string{
		"Server", "Date", "Content-Encoding", "Location", "Refresh", "Last-Modified", "Content-Range",
		"Accept-Ranges", "WWW-Authenticate", "Expires", "ETag", "Content-Length",
	}
)

func among(names []string, name string) bool {
	return slices.ContainsFunc(names, func(known string) bool { return httphead.EqualFold(known, name) })
}

// SetRequestHeader gives a request header a value, in place of its others if
// replace is set. An empty value then removes it. Bytes that could break the
// head are escaped.
func (r *Request) SetRequestHeader(name, value string, replace bool) error {
	name, value = httphead.EscapeName(name), httphead.EscapeValue(value)
	switch {
	case name == "":
		return ErrBadHeader
	case httphead.EqualFold(name, "Host"):
		host, ok := inbound.NormalizeHost(value)
		if !ok && value != "" {
			return ErrBadHeader
		}
		r.Host = host
	case httphead.EqualFold(name, "Content-Length"):
		if err := setLength(&r.ContentLength, value); err != nil {
			return err
		}
	}
	r.byName.Del(name)
	if r.forAuth && value != "" && !r.Headers.Has(name) {
		r.byName.Set(name, value)
		r.Parent.byName.Set(name, "")
	}
	// nginx's subrequest shares its parent's list but not its length, so only the parent gains a header.
	if !r.forAuth || replace && r.Headers.Has(name) || httphead.EqualFold(name, "Content-Length") {
		r.editHeaders(name, value, replace)
	}
	// As in nginx, a header that is removed for the check still goes to the upstream,
	// but with no value if it is one that nginx knows by name.
	switch {
	case !r.forAuth || httphead.EqualFold(name, "Content-Length"):
	case value != "":
		r.Parent.editHeaders(name, value, replace)
	case among(singleInRequest, name) && r.Parent.Headers.Has(name):
		r.Parent.Headers.Set(name, "")
	default:
		r.Parent.hidden.Set(name, "")
	}
	return nil
}

// indexed returns the fields in which to look for Cookie or Authorization, which nginx reaches through pointers of
// their own. When an auth_request location adds one, it alone gains the pointer, and only its parent the header.
func (r *Request) indexed(name string) httphead.Fields {
	if r.byName.Has(name) {
		return r.byName
	}
	return r.Headers
}

func (r *Request) editHeaders(name, value string, replace bool) {
	r.hidden.Del(name)
	switch {
	case !replace && !among(singleInRequest, name):
		r.Headers.Add(name, value)
	case value == "":
		r.Headers.Del(name)
	default:
		r.Headers.Set(name, value)
	}
}

func setLength(length *int64, value string) error {
	n, ok := httphead.ParseLength(value)
	switch {
	case value == "":
		n = -1
	case !ok:
		return ErrBadHeader
	}
	*length = n
	return nil
}

// SetResponseHeader is SetRequestHeader for the response, and keeps the fields of r.Out in step.
func (r *Request) SetResponseHeader(name, value string, replace bool) error {
	out := &r.Out
	name, value = httphead.EscapeName(name), httphead.EscapeValue(value)
	switch {
	case name == "":
		return ErrBadHeader
	case httphead.EqualFold(name, "Content-Type"):
		out.setTypeUpToSemicolon(value)
		return nil
	case httphead.EqualFold(name, "Content-Length"):
		if err := setLength(&out.ContentLength, value); err != nil {
			return err
		}
	case httphead.EqualFold(name, "WWW-Authenticate") && out.replaceChallenge(name, value):
		return nil
	case httphead.EqualFold(name, "Last-Modified"):
		out.LastModified, _ = http.ParseTime(value) // the zero time stands for an unknown one
		out.modifiedCleared = value == ""
	case httphead.EqualFold(name, "Location"):
		out.Location = ""
		if i := out.Headers.Index(name); i >= 0 && !out.locationUntracked && !strings.HasPrefix(out.Headers[i].Value, "/") {
			out.Headers[i].Name = name
		}
	}
	switch {
	case !replace && !among(singleInResponse, name):
		if value != "" {
			out.Headers.Add(name, value)
		}
	case value == "" && !alwaysSent(name):
		out.Headers.Del(name)
	default:
		out.Headers.Set(name, value)
	}
	return nil
}

// ExpectLocation prepares for an upstream's Location, or ngx.redirect's. If nginx tracks that one as the
// response's own, an earlier redirect of ours stays as a plain header, and is not made absolute.
func (o *Response) ExpectLocation(tracked bool) {
	o.locationUntracked = !tracked
	if tracked && o.Location != "" {
		o.Headers.Add("Location", o.Location)
		o.Location = ""
	}
}

// alwaysSent reports the headers that only an empty field keeps out of a response.
func alwaysSent(name string) bool {
	return httphead.EqualFold(name, "Server") || httphead.EqualFold(name, "Date")
}

// Omitted reports whether a field of Headers only keeps a built-in header from being sent.
func Omitted(field httphead.Field) bool {
	return field.Value == "" && (alwaysSent(field.Name) ||
		httphead.EqualFold(field.Name, "Content-Length") || httphead.EqualFold(field.Name, "Last-Modified"))
}

// ImpliedHeader returns a header that the response will have although Headers
// lacks it, such as "connection". The name is in lower case.
func (r *Request) ImpliedHeader(name string) (string, bool) {
	if r.Out.Headers.Has(name) {
		return "", false
	}
	return sentHeader(r, strings.ReplaceAll(name, "-", "_"))
}

// AppendValues appends every value that the response has for a header, wherever it is kept.
func (o *Response) AppendValues(values []string, name string) []string {
	before := len(values)
	for _, field := range o.Headers {
		if httphead.EqualFold(field.Name, name) && !Omitted(field) {
			values = append(values, field.Value)
		}
	}
	switch {
	case len(values) > before:
	case httphead.EqualFold(name, "Content-Type") && o.ContentType != "":
		return append(values, o.ContentType)
	case httphead.EqualFold(name, "Content-Length") && o.ContentLength >= 0:
		return append(values, strconv.FormatInt(o.ContentLength, 10))
	case httphead.EqualFold(name, "Last-Modified") && !o.LastModified.IsZero():
		return append(values, o.LastModified.In(time.UTC).Format(http.TimeFormat))
	case httphead.EqualFold(name, "Location") && o.Location != "":
		return append(values, o.Location)
	}
	return values
}
