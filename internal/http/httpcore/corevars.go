package httpcore

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/sys/errlog"
)

// always is a variable that has a value in every request.
func always(name string, get func(*Request) string) config.Variable[*Request] {
	return config.Variable[*Request]{Name: name, Get: func(r *Request) (string, bool) { return get(r), true }}
}

// ifAny is a variable that has no value when it is empty.
func ifAny(name string, get func(*Request) string) config.Variable[*Request] {
	return config.Variable[*Request]{Name: name, Get: func(r *Request) (string, bool) {
		value := get(r)
		return value, value != ""
	}}
}

func number(name string, get func(*Request) int64) config.Variable[*Request] {
	return formatted(name, func(dst []byte, r *Request) []byte { return strconv.AppendInt(dst, get(r), 10) })
}

func formatted(name string, format func([]byte, *Request) []byte) config.Variable[*Request] {
	return config.Variable[*Request]{Name: name, Append: func(dst []byte, r *Request) ([]byte, bool) { return format(dst, r), true }}
}

// cached is a variable that can change, but keeps the first value that is read.
func cached(v config.Variable[*Request]) config.Variable[*Request] {
	v.CacheIfUsed = true
	return v
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func coreVariables() config.Variables[*Request] {
	var all config.Variables[*Request]
	for _, group := range []config.Variables[*Request]{requestVariables(), bodyVariables(), connectionVariables(), responseVariables()} {
		all = append(all, group...)
	}
	return all
}

func requestVariables() config.Variables[*Request] {
	args := func(r *Request) (string, bool) { return r.Args, r.Args != "" || r.argsSet }
	return config.Variables[*Request]{
		cached(config.Variable[*Request]{
			Name: "http_", Prefix: requestHeader,
			Listed: []string{"host", "user_agent", "referer", "via", "x_forwarded_for", "cookie"},
		}),
		{Name: "cookie_", CacheIfUsed: true, Prefix: func(r *Request, name string) (string, bool) { return r.indexed("Cookie").Cookie(name) }},
		{Name: "arg_", Prefix: func(r *Request, name string) (string, bool) { return uri.Arg(r.Args, name) }},
		{Name: "args", Get: args, Set: (*Request).SetArgs, Unset: func(r *Request) { r.Args, r.argsSet, r.Rewritten = "", false, true }},
		{Name: "query_string", Get: args},
		always("is_args", func(r *Request) string { return choose(r.Args != "", "?", "") }),
		{Name: "uri", Get: func(r *Request) (string, bool) { return r.URI, true }},
		{Name: "request_port", Get: func(r *Request) (string, bool) { return r.requestPort(), true }},
		{Name: "is_request_port", Get: func(r *Request) (string, bool) { return choose(r.requestPort() != "", ":", ""), true }},
		ifAny("document_uri", func(r *Request) string { return r.URI }),
		ifAny("request_uri", func(r *Request) string { return r.RequestURI }),
		always("request", func(r *Request) string { return r.Line }),
		ifAny("request_method", func(r *Request) string { return r.Main.Method }),
		ifAny("server_protocol", func(r *Request) string { return r.ProtocolText }),
		cached(always("host", func(r *Request) string { return choose(r.Host != "", r.Host, r.Scope.Server.Name) })),
		always("server_name", func(r *Request) string { return r.Scope.Server.Name }),
		always("document_root", (*Request).DocumentRoot),
		{Name: "realpath_root", Get: realpathRoot},
		{Name: "request_filename", Get: (*Request).Filename},
		{Name: "remote_user", CacheIfUsed: true, Get: func(r *Request) (string, bool) {
			user, _, ok := r.BasicAuth()
			return user, ok
		}},
		{Name: "request_id", Cache: true, Get: func(*Request) (string, bool) {
			var id [16]byte
			_, _ = rand.Read(id[:]) // never fails
			return hex.EncodeToString(id[:]), true
		}},
		number("request_length", func(r *Request) int64 { return r.Received }),
		formatted("request_time", func(dst []byte, r *Request) []byte { return config.AppendSeconds(dst, time.Since(r.Start)) }),
		always("request_completion", func(r *Request) string { return choose(r.ended && !r.aborted, "OK", "") }),
		always("pipe", func(r *Request) string { return choose(r.Pipelined, "p", ".") }),
		always("http2", func(r *Request) string {
			return choose(r.Version == HTTP2, choose(r.Conn.TLS != nil, "h2", "h2c"), "")
		}),
	}
}

// requestHeader gives the first field of a name, except for the two that nginx joins.
func requestHeader(r *Request, name string) (string, bool) {
	switch name {
	case "cookie":
		return r.Headers.Join("Cookie", "; ")
	case "x_forwarded_for":
		return r.Headers.Join("X-Forwarded-For", ", ")
	}
	if _, hidden := r.hidden.Variable(name); hidden {
		return "", false
	}
	return r.Headers.Variable(name)
}

func realpathRoot(r *Request) (string, bool) {
	root := r.DocumentRoot()
	path, err := filepath.EvalSymlinks(root)
	if err != nil {
		r.Logf(errlog.Crit, `realpath() "%s" failed %s`, root, errlog.Errno(err))
	}
	return path, err == nil
}

// BasicAuth returns the credentials of an Authorization: Basic header.
func (r *Request) BasicAuth() (user, password string, ok bool) {
	const scheme = "Basic "
	header := r.indexed("Authorization").Get("Authorization")
	if !httphead.HasPrefixFold(header, scheme) {
		return "", "", false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.Trim(header[len(scheme):], " ="))
	user, password, ok = strings.Cut(string(decoded), ":")
	if err != nil || !ok || user == "" {
		return "", "", false
	}
	return user, password, true
}

func bodyVariables() config.Variables[*Request] {
	return config.Variables[*Request]{
		{Name: "content_type", CacheIfUsed: true, Get: func(r *Request) (string, bool) { return r.Headers.Lookup("Content-Type") }},
		{Name: "content_length", CacheIfUsed: true, Get: func(r *Request) (string, bool) {
			if value, ok := r.Headers.Lookup("Content-Length"); ok || r.ContentLength < 0 {
				return value, ok
			}
			return strconv.FormatInt(r.ContentLength, 10), true
		}},
		cached(ifAny("request_body", func(r *Request) string {
			if r.Body == nil {
				return ""
			}
			return string(r.Body.Data)
		})),
		cached(ifAny("request_body_file", (*Request).BodyFileName)),
	}
}

func connectionVariables() config.Variables[*Request] {
	return append(inbound.Variables[*Request](),
		always("scheme", (*Request).Scheme),
		always("https", func(r *Request) string { return choose(r.Conn.TLS != nil, "on", "") }),
		number("connection_requests", func(r *Request) int64 { return int64(r.Sequence) }),
		formatted("connection_time", func(dst []byte, r *Request) []byte { return config.AppendSeconds(dst, time.Since(r.Conn.Start)) }),
	)
}

func responseVariables() config.Variables[*Request] {
	return config.Variables[*Request]{
		cached(config.Variable[*Request]{Name: "sent_http_", Prefix: sentHeader, Listed: []string{
			"content_type", "content_length", "location", "last_modified", "connection", "keep_alive",
			"transfer_encoding", "cache_control", "link",
		}}),
		cached(config.Variable[*Request]{Name: "sent_trailer_", Prefix: func(r *Request, name string) (string, bool) { return r.Out.Trailers.Variable(name) }}),
		formatted("status", func(dst []byte, r *Request) []byte {
			status := r.FinalStatus()
			return append(dst, byte('0'+status/100%10), byte('0'+status/10%10), byte('0'+status%10))
		}),
		number("bytes_sent", func(r *Request) int64 {
			total, _ := r.BytesSent()
			return total
		}),
		number("body_bytes_sent", func(r *Request) int64 {
			_, body := r.BytesSent()
			return body
		}),
		{
			Name: "limit_rate",
			Get:  func(r *Request) (string, bool) { return strconv.FormatInt(r.rate, 10), true },
			Set: func(r *Request, value string) {
				if rate, ok := nginxconf.ParseSize(value); ok {
					r.SetLimitRate(rate)
				} else {
					r.Logf(errlog.Error, `invalid $limit_rate "%s"`, value)
				}
			},
		},
	}
}

// sentHeader gives a response header, including those that only the transport writes.
func sentHeader(r *Request, name string) (string, bool) {
	out := &r.Out
	switch name {
	case "cache_control":
		return out.Headers.Join("Cache-Control", ", ")
	case "content_length":
		if r.headerSent && r.ChunkedResponse() { // as it is for the sake of trailers
			return "", false
		}
	case "content_type":
		return out.FullContentType(), out.ContentType != ""
	case "link":
		return out.Headers.Join("Link", ", ")
	}
	if value, ok := out.Headers.Variable(name); ok {
		return value, true
	}
	var value string
	switch name {
	case "location":
		value = out.Location
	case "content_length":
		value = choose(out.ContentLength >= 0, strconv.FormatInt(out.ContentLength, 10), "")
	case "last_modified":
		value = choose(out.LastModified.IsZero(), "", string(fasthttp.AppendHTTPDate(nil, out.LastModified)))
	case "connection":
		value = choose(out.Status == 101, "upgrade", choose(r.KeepAlive, "keep-alive", "close"))
	case "keep_alive":
		seconds := int(r.Scope.Core.KeepAliveHeader.Seconds())
		value = choose(r.KeepAlive && seconds > 0, "timeout="+strconv.Itoa(seconds), "")
	case "transfer_encoding":
		value = choose(r.headerSent && r.ChunkedResponse(), "chunked", "")
	}
	return value, value != ""
}

// ChunkedResponse reports whether HTTP/1.1's chunked coding frames the response.
func (r *Request) ChunkedResponse() bool {
	out := &r.Out
	return (out.ContentLength < 0 || out.ExpectTrailers) && r.Version == HTTP11 && r.Scope.Core.Chunked &&
		r.Parent == nil && !r.headerOnly && out.Status >= 200
}

// requestPort is the port that the client named, in its request line or else in Host.
func (r *Request) requestPort() string {
	authority := r.Main.Headers.Get("Host")
	if words := strings.Fields(r.Main.Line); len(words) > 1 && words[1][0] != '/' {
		_, authority, _ = strings.Cut(words[1], "://")
		authority = authority[:strings.IndexAny(authority+"/", "/?")]
	}
	_, text, _ := net.SplitHostPort(authority)
	port, err := strconv.ParseUint(text, 10, 16)
	return choose(err == nil && port > 0, strconv.FormatUint(port, 10), "")
}
