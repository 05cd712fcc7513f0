package transport

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// takeHead makes the request, and returns 0 or the status to refuse it with.
//
// The head is judged as the client sent it, since fasthttp forgives what nginx refuses.
// If a handler before ours has changed it, the changed head is then judged and used:
// a header that such a handler removed must not come back.
func (m *mountedCall) takeHead(address *httpcore.Address) int {
	h := &m.ctx.Request.Header
	line := requestLine(&m.ctx.Request)
	if hasTrailerFields(h) {
		m.judge(address, append(append(line, h.RawHeaders()...), http1.CRLF...))
		m.request.Logf(errlog.Info, "client sent trailers that cannot be told from headers that the program set")
		return 400
	}
	current := currentFields(h)
	if sent := h.RawHeaders(); len(sent) > 0 {
		status := m.judge(address, append(line, sent...))
		if status != 0 {
			return status
		}
		if sameFields(sent, current) {
			return m.settleBody()
		}
		m.request.Release()
	} else if host := m.ctx.Host(); !current.Has("Host") && len(host) > 0 {
		current.Add("Host", string(host)) // a request that was made in Go may have it only in its URI
	}
	for _, field := range current {
		if !isFraming(field.Name) {
			line = http1.AppendField(line, field.Name, field.Value)
		}
	}
	if h.ConnectionClose() {
		line = http1.AppendField(line, "Connection", "close")
	} else if options := h.Peek("Connection"); len(options) > 0 {
		line = http1.AppendField(line, "Connection", string(options))
	}
	if m.upload.length < 0 {
		line = http1.AppendField(line, "Transfer-Encoding", "chunked")
	}
	if status := m.judge(address, append(line, http1.CRLF...)); status != 0 {
		return status
	}
	return m.settleBody()
}

// requestLine has the target as it was sent, unless a handler has set another path or query.
func requestLine(req *fasthttp.Request) []byte {
	h, uri := &req.Header, req.URI()
	target := h.RequestURI()
	sent, _, _ := bytes.Cut(target, []byte("#"))
	path, query, _ := bytes.Cut(sent, []byte("?"))
	if target[0] == '/' && (!bytes.Equal(path, uri.PathOriginal()) || !bytes.Equal(query, uri.QueryString())) {
		target = uri.RequestURI()
	}
	line := make([]byte, 0, len(h.Method())+len(target)+len(h.RawHeaders())+len("  HTTP/1.1\r\n"))
	line = append(append(append(append(line, h.Method()...), ' '), target...), ' ')
	return append(append(line, h.Protocol()...), http1.CRLF...)
}

// currentFields lists the headers as they now are. Unlike All, Header leaves cookies as they were sent.
func currentFields(h *fasthttp.RequestHeader) (fields httphead.Fields) {
	h.SetNoDefaultContentType(true)
	_, text, _ := bytes.Cut(h.Header(), []byte(http1.CRLF))
	fields = make(httphead.Fields, 0, bytes.Count(text, []byte("\n")))
	http1.ParseFields(&fields, string(text))
	return fields
}

// hasTrailerFields reports whether fasthttp holds a value in the trailer section. A header that
// an earlier handler sets goes there if the client has named it as a trailer, and the client's
// own value stays in the head.
func hasTrailerFields(h *fasthttp.RequestHeader) bool {
	return slices.ContainsFunc(h.PeekTrailerKeys(), func(name []byte) bool { return len(h.PeekAllTrailer(string(name))) > 0 })
}

// isFraming reports whether fasthttp itself adds, drops or rewrites a header.
func isFraming(name string) bool {
	return httphead.EqualFold(name, "Content-Length") || httphead.EqualFold(name, "Transfer-Encoding") || httphead.EqualFold(name, "Connection")
}

// sameFields reports whether fasthttp's fields are the ones that were sent, in any order of names.
func sameFields(sent []byte, current httphead.Fields) bool {
	lists := [2]httphead.Fields{make(httphead.Fields, 0, len(current)+2), slices.Clone(current)}
	http1.ParseFields(&lists[0], string(sent))
	for i := range lists {
		lists[i] = slices.DeleteFunc(lists[i], func(f httphead.Field) bool { return isFraming(f.Name) })
		slices.SortStableFunc(lists[i], func(a, b httphead.Field) int { return compareFold(a.Name, b.Name) })
	}
	return slices.EqualFunc(lists[0], lists[1], func(a, b httphead.Field) bool {
		return a.Value == b.Value && httphead.EqualFold(a.Name, b.Name)
	})
}

func compareFold(a, b string) int {
	for i := range min(len(a), len(b)) {
		if difference := int(a[i]|0x20) - int(b[i]|0x20); difference != 0 {
			return difference
		}
	}
	return len(a) - len(b)
}

// judge begins a request with a head that has arrived whole.
func (m *mountedCall) judge(address *httpcore.Address, head []byte) int {
	r := httpcore.NewRequest(m.conn.info, address, m, time.Now())
	m.request, r.Version = r, httpcore.HTTP11
	r.RawHead, r.Received = string(head), int64(len(head))
	rest, status := m.parseLines(r, r.RawHead, &headBudget{free: r.Scope.Core.HeaderBufferSize})
	switch {
	case status > 0:
		return status
	case status != headComplete || rest != "":
		r.Logf(errlog.Info, "client sent invalid request")
		return 400
	}
	return m.endHead(r)
}

// settleBody gives the request the length of the body that fasthttp has. That differs from
// the head's if a stock server parsed a form, or a handler before ours set another body.
func (m *mountedCall) settleBody() int {
	r, length := m.request, m.upload.length
	if length < 0 && !r.Chunked {
		r.Logf(errlog.Info, "client sent a body that fasthttp and nginx frame differently")
		return 400
	}
	if length >= 0 && !r.Chunked && length != max(r.ContentLength, 0) {
		r.ContentLength = length
		r.Headers.Set("Content-Length", strconv.FormatInt(length, 10))
	}
	return 0
}
