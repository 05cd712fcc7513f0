package transport

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"time"

	"gateway/internal/http/http1"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// headBudget applies nginx's limits on a head: it starts in a small buffer, and
// a line that does not fit moves to the next large one.
type headBudget struct {
	free  int64
	large int
}

func (b *headBudget) fits(core *httpcore.Core, length int) bool {
	return int64(length) <= b.free || int64(length) <= core.LargeHeaderSize && b.large < core.LargeHeaderCount
}

func (b *headBudget) take(core *httpcore.Core, length int) bool {
	if !b.fits(core, length) {
		return false
	}
	if int64(length) > b.free {
		b.free, b.large = core.LargeHeaderSize, b.large+1
	}
	b.free -= int64(length)
	return true
}

// headComplete is parseLines' status once the head has ended well.
const headComplete = -1

// readHead reads a request's head into r, and returns 0 or the status to refuse it with.
func (x *exchange) readHead(r *httpcore.Request) int {
	r.Version, r.Action = httpcore.HTTP11, "reading client request line"
	budget := headBudget{free: r.Scope.Core.HeaderBufferSize}
	deadline := r.Start.Add(r.Scope.Core.HeaderTimeout)
	var pieces []string // of a head that arrives in several
	for searched := 0; ; searched = len(x.unread()) {
		if searched > 0 || pieces != nil {
			if status := x.awaitMore(r, &budget, deadline); status != 0 {
				return status
			}
		}
		text := x.wholeLines(searched)
		rest, status := x.parseLines(r, text, &budget)
		text = text[:len(text)-len(rest)]
		x.taken += len(text)
		r.Received += int64(len(text))
		if status == headComplete {
			r.RawHead = text
			if pieces != nil {
				r.RawHead = strings.Join(append(pieces, text), "")
			}
			return x.endHead(r)
		}
		if status != 0 {
			return status
		}
		if text != "" {
			pieces = append(pieces, text)
		}
	}
}

// wholeLines copies out the complete lines that have arrived, up to the end of
// the head if that can be seen. The first searched bytes hold no line ending.
func (x *exchange) wholeLines(searched int) string {
	unread := x.unread()
	last := bytes.LastIndexByte(unread[searched:], '\n')
	if last < 0 {
		return ""
	}
	unread = unread[:searched+last+1]
	if end := http1.HeadLength(unread, searched); end >= 0 {
		unread = unread[:end]
	}
	return string(unread)
}

// awaitMore judges the unfinished line, and reads on.
func (x *exchange) awaitMore(r *httpcore.Request, budget *headBudget, deadline time.Time) int {
	partial := x.unread()
	if r.Line == "" && !http1.MayStartRequest(partial[:min(len(partial), 64)]) {
		r.Line = string(partial)
		r.Logf(errlog.Info, "%v", http1.ErrBadMethod)
		return 400
	}
	if !budget.fits(&r.Scope.Core, len(partial)+1) {
		return tooLong(r, string(partial))
	}
	x.conn.stats.Reading.Add(1)
	defer x.conn.stats.Reading.Add(-1)
	x.conn.socket.SetReadTimeout(max(time.Until(deadline), 1))
	switch err := x.fill(); {
	case err == nil:
		return 0
	case errors.Is(err, os.ErrDeadlineExceeded):
		r.Logf(errlog.Info, "client timed out (110: Connection timed out)")
		return 408
	}
	r.Logf(errlog.Info, "client prematurely closed connection")
	return 400
}

func tooLong(r *httpcore.Request, line string) int {
	const shown = 1024
	switch {
	case r.Line == "":
		r.Line = line[:min(len(line), shown)]
		r.Logf(errlog.Info, "client sent too long URI")
		return 414
	case int64(len(line)) >= r.Scope.Core.LargeHeaderSize:
		r.Logf(errlog.Info, `client sent too long header line: "%s..."`, strings.TrimRight(line[:min(len(line), shown)], "\r\n"))
	default:
		r.Logf(errlog.Info, "client sent too large request")
	}
	return httpcore.StatusHeaderTooLarge
}

// parseLines takes whole lines into r. Its status is 0 if more are needed.
func (x *exchange) parseLines(r *httpcore.Request, text string, budget *headBudget) (rest string, status int) {
	for text != "" && status == 0 {
		length := strings.IndexByte(text, '\n') + 1
		line := text[:length]
		text = text[length:]
		if !budget.take(&r.Scope.Core, length) {
			return text, tooLong(r, line)
		}
		if r.Line == "" {
			status = takeRequestLine(r, strings.TrimSuffix(line[:length-1], "\r"))
			continue
		}
		switch field, _, kind := http1.NextField(line); kind {
		case http1.End:
			status = headComplete
		case http1.Invalid, http1.Incomplete:
			r.Logf(errlog.Info, `client sent invalid header line: "%s"`, http1.QuoteInvalid(line))
			status = 400
		default:
			status = r.TakeField(field, kind == http1.Odd)
		}
	}
	return text, status
}

func takeRequestLine(r *httpcore.Request, text string) int {
	line, err := http1.ParseRequestLine(text)
	r.Line = text
	if err != nil {
		r.Logf(errlog.Info, "%v", err)
		switch {
		case errors.Is(err, http1.ErrBadVersion):
			return 505
		case errors.Is(err, http1.ErrBadSimple):
			r.Version = httpcore.HTTP09
		}
		return 400
	}
	r.Method, r.ProtocolText = line.Method, line.Protocol
	switch {
	case line.Protocol == "":
		r.Version = httpcore.HTTP09
	case line.Minor == 0:
		r.Version = httpcore.HTTP10
	}
	status := r.TakeTarget(line.Target)
	if status == 0 && line.Host != "" {
		status = r.TakeHost(line.Host)
	}
	r.Action = "reading client request headers"
	if status == 0 && r.Version == httpcore.HTTP09 {
		return headComplete
	}
	return status
}

func (x *exchange) endHead(r *httpcore.Request) int {
	status := r.TakeEnd()
	r.KeepAlive = r.Version == httpcore.HTTP11
	x.body.remaining, x.body.chunked = max(r.ContentLength, 0), r.Chunked
	for _, field := range r.Headers {
		switch {
		case httphead.EqualFold(field.Name, "Expect"):
			x.body.expectsContinue = r.Version == httpcore.HTTP11 && httphead.EqualFold(field.Value, "100-continue")
		case !httphead.EqualFold(field.Name, "Connection"):
		case httphead.ContainsFold(field.Value, "close"):
			r.KeepAlive = false
		case httphead.ContainsFold(field.Value, "keep-alive"):
			r.KeepAlive = true
		}
	}
	return status
}
