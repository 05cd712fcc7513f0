package transport

import (
	"cmp"
	"strings"

	"gateway/internal/http/h2fields"
	"gateway/internal/http/h2server"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

func headLimit(core *httpcore.Core) int64 { return int64(core.LargeHeaderCount) * core.LargeHeaderSize }

// hopByHop reports whether a name, in lower case, is one that HTTP/2 forbids.
func hopByHop(name string) bool {
	switch name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return true
	}
	return false
}

// spelledWith reports whether text has only hyphens, underscores, the letters from a, and digits if they may come.
func spelledWith(text string, a byte, digits bool) bool {
	for _, c := range []byte(text) {
		if c-a >= 26 && c != '-' && c != '_' && (!digits || c-'0' >= 10) {
			return false
		}
	}
	return true
}

func hasSpaceOrControl(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c == 0x7f })
}

// takeHTTP2Head fills r in, and returns 0 or the status to refuse it with.
func takeHTTP2Head(r *httpcore.Request, stream *h2server.Stream) int {
	var path, scheme, authority string
	fields := stream.Fields
	for ; len(fields) > 0 && fields[0].IsPseudo(); fields = fields[1:] {
		switch field := fields[0]; field.Name {
		case ":method":
			r.Method = field.Value
		case ":path":
			path = field.Value
		case ":scheme":
			scheme = field.Value
		case ":authority":
			authority = field.Value
		}
	}
	r.Version, r.ProtocolText, r.KeepAlive = httpcore.HTTP2, "HTTP/2.0", true
	r.Line = r.Method + " " + path + " HTTP/2.0"
	r.Received, r.Action = stream.HeadSize, "reading client request headers"
	core := &r.Scope.Core
	switch {
	case int64(len(path)) > core.LargeHeaderSize:
		r.Line = ""
		return tooLong(r, path)
	case stream.Truncated:
		return tooLong(r, "")
	case !strings.HasPrefix(path, "/") || hasSpaceOrControl(path) || scheme == "" || hasSpaceOrControl(scheme) ||
		r.Method == "" || !spelledWith(r.Method, 'A', false):
		r.Logf(errlog.Info, "client sent invalid :method, :scheme or :path header")
		return 400
	}
	status := r.TakeTarget(path)
	if status == 0 && authority != "" {
		status = r.TakeField(httphead.Field{Name: "host", Value: authority}, false)
	}
	var cookies []string
	decoded := int64(len(r.Line))
	for _, field := range fields {
		size := int64(len(field.Name) + len(field.Value))
		decoded += size
		switch {
		case status != 0:
			return status
		case size > core.LargeHeaderSize || decoded > headLimit(core):
			return tooLong(r, field.Name+": "+field.Value)
		case hopByHop(field.Name) || field.Name == "te" && field.Value != "trailers" && field.Value != "":
			r.Logf(errlog.Info, `client sent "%s" header`, field.Name)
			return 400
		case field.Name == "cookie":
			cookies = append(cookies, field.Value)
		case field.Name != "host" || authority == "":
			status = r.TakeField(httphead.Field{Name: field.Name, Value: field.Value}, !spelledWith(field.Name, 'a', true))
		}
	}
	if cookies != nil {
		r.Headers.Add("cookie", strings.Join(cookies, "; "))
	}
	if status != 0 {
		return status
	}
	return cmp.Or(r.TakeEnd(), settleHTTP2Body(r, stream.HasBody))
}

func settleHTTP2Body(r *httpcore.Request, hasBody bool) int {
	r.Chunked = hasBody && r.ContentLength < 0
	if !hasBody && r.ContentLength > 0 {
		r.Logf(errlog.Info, "client prematurely closed stream")
		return 400
	}
	return 0
}

// appendHTTP2Field leaves out a field that HTTP/2 forbids, for which the client would refuse the whole response.
func appendHTTP2Field(fields httphead.Fields, name, value string) httphead.Fields {
	switch name { // the usual ones are spared an allocation
	case "Server":
		name = "server"
	case "Date":
		name = "date"
	case "Content-Type":
		name = "content-type"
	case "Content-Length":
		name = "content-length"
	default:
		name = ascii.Lower(name)
	}
	if hopByHop(name) || !h2fields.ValidName(name) || !h2fields.ValidValue(value) {
		return fields
	}
	return append(fields, httphead.Field{Name: name, Value: value})
}
