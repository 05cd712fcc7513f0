package httpcore

import (
	"fmt"

	"gateway/internal/sys/errlog"
)

// UpstreamNamer names the upstream that a request is talking to.
type UpstreamNamer interface {
	// AppendUpstream appends a URL such as http://127.0.0.1:80/path, or nothing before a peer is chosen.
	AppendUpstream(line []byte) []byte
}

// Logf writes to the error log in force, with the request's context.
func (r *Request) Logf(level errlog.Level, format string, args ...any) {
	if log := r.Scope.Log; log.Enabled(level) {
		log.Log(level, r, fmt.Sprintf(format, args...))
	}
}

// LogNumber implements errlog.Source.
func (r *Request) LogNumber() uint64 { return r.Conn.Number }

// AppendLogContext implements errlog.Source.
func (r *Request) AppendLogContext(line []byte) []byte {
	if r.Action != "" {
		line = append(append(line, " while "...), r.Action...)
	}
	line = append(append(line, ", client: "...), r.RemoteText...)
	line = append(append(line, ", server: "...), r.Scope.Server.Name...)
	line = appendQuoted(line, "request", r.Line)
	if r.Parent != nil {
		line = appendQuoted(line, "subrequest", r.URI)
	}
	if r.Upstream != nil {
		line = appendQuoted(line, "upstream", string(r.Upstream.AppendUpstream(nil)))
	}
	line = appendQuoted(line, "host", r.Headers.Get("Host"))
	return appendQuoted(line, "referrer", r.Headers.Get("Referer"))
}

// LogFields implements errlog.Fielded.
func (r *Request) LogFields(add func(name, value string)) {
	add("while", r.Action)
	add("client", r.RemoteText)
	add("server", r.Scope.Server.Name)
	add("request", r.Line)
	if r.Parent != nil {
		add("subrequest", r.URI)
	}
	if r.Upstream != nil {
		add("upstream", string(r.Upstream.AppendUpstream(nil)))
	}
	add("host", r.Headers.Get("Host"))
	add("referrer", r.Headers.Get("Referer"))
}

// appendQuoted adds a field of the context. A decoded URI may hold a line
// break, which must not start a line of the client's choosing.
func appendQuoted(line []byte, name, value string) []byte {
	if value == "" {
		return line
	}
	line = append(append(append(line, ", "...), name...), `: "`...)
	for i := range len(value) {
		if c := value[i]; c == '\n' || c == '\r' {
			line = fmt.Appendf(line, `\x%02X`, c)
		} else {
			line = append(line, c)
		}
	}
	return append(line, '"')
}
