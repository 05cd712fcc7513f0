package conditional

import (
	"fmt"
	"math/rand/v2"
	"strings"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
)

// span is the bytes from start up to end, and the text that goes before them.
type span struct {
	start, end int64
	heading    string
}

// plan is what to send of a file.
type plan struct {
	spans   []span
	closing string
}

// seekable is set while SendFile sends a head, for the filter to put its choice in.
var seekable = httpcore.NewLocal[plan]()

func (c *settings) checkRanges(r *httpcore.Request) httpcore.Result {
	out := &r.Out
	if !out.AllowRanges || out.Status != 200 || out.ContentLength < 0 || r.IsSubrequest() || r.Version < httpcore.HTTP10 {
		return httpcore.Next
	}
	file, limit, size := seekable.Get(r), c.maxRanges, out.ContentLength
	stream := streams.Get(r)
	if file == nil || stream != nil {
		file, limit = nil, 1 // a stream cannot go back
	}
	var spans []span
	if header := r.Headers.Get("Range"); len(header) > 6 && httphead.HasPrefixFold(header, "bytes=") && stillCurrent(r) {
		var satisfiable bool
		spans, satisfiable = parseRanges(header[6:], size, limit)
		if !satisfiable {
			out.Headers.Set("Content-Range", fmt.Sprintf("bytes */%d", size))
			return httpcore.Status(416)
		}
	}
	if spans == nil {
		out.Headers.Set("Accept-Ranges", "bytes")
		return httpcore.Next
	}
	out.Status, out.StatusLine = 206, ""
	out.ClearLength()
	out.Headers.Del("Content-Range")
	if len(spans) > 1 {
		*file = multipart(out, spans, size)
		return httpcore.Next
	}
	out.ContentLength = spans[0].end - spans[0].start
	out.Headers.Add("Content-Range", spans[0].describe(size))
	if file != nil {
		file.spans = spans
		return httpcore.Next
	}
	if stream == nil {
		stream = new(Stream)
	}
	stream.Start, stream.End = spans[0].start, spans[0].end
	r.AddBodyFilter(stream)
	return httpcore.Next
}

// stillCurrent tests If-Range.
func stillCurrent(r *httpcore.Request) bool {
	validator, asked := r.Headers.Lookup("If-Range")
	if !asked {
		return true
	}
	if strings.HasSuffix(validator, `"`) {
		return validator == r.Out.Headers.Get("ETag")
	}
	date, ok := httpdate.Parse(validator)
	return ok && date == lastModified(&r.Out)
}

// parseRanges reads what follows "bytes=". No spans, yet satisfiable, means the
// whole body: there were more than limit, or they add up to more than it.
func parseRanges(list string, size int64, limit int) (spans []span, satisfiable bool) {
	var total int64
	for item := range strings.SplitSeq(list, ",") {
		from, to, dashed := strings.Cut(item, "-")
		from, to = strings.Trim(from, " "), strings.Trim(to, " ")
		first, hasFirst := conf.ParseNumber(from)
		last, hasLast := conf.ParseNumber(to)
		s := span{start: first, end: size}
		switch {
		case !dashed, !hasFirst && (from != "" || !hasLast), !hasLast && to != "":
			return nil, false
		case !hasFirst:
			s.start = max(size-last, 0)
		case hasLast && last < size:
			s.end = last + 1
		}
		if s.start >= s.end {
			if s.start == 0 {
				return nil, true // an empty file
			}
			continue
		}
		total += s.end - s.start
		if len(spans) == limit || total > size {
			return nil, true
		}
		spans = append(spans, s)
	}
	return spans, spans != nil
}

func (s *span) describe(size int64) string {
	return fmt.Sprintf("bytes %d-%d/%d", s.start, s.end-1, size)
}

func multipart(out *httpcore.Response, spans []span, size int64) plan {
	boundary := fmt.Sprintf("%020d", rand.Uint64())
	heading := "\r\n--" + boundary + "\r\n"
	if out.ContentType != "" {
		heading += "Content-Type: " + out.FullContentType() + "\r\n"
	}
	p := plan{spans, "\r\n--" + boundary + "--\r\n"}
	out.SetType("multipart/byteranges; boundary=" + boundary)
	out.Charset, out.WantedCharset = "", ""
	out.ContentLength = int64(len(p.closing))
	for i := range spans {
		s := &spans[i]
		s.heading = heading + "Content-Range: " + s.describe(size) + "\r\n\r\n"
		out.ContentLength += int64(len(s.heading)) + s.end - s.start
	}
	return p
}

// Stream is a body that goes by once, of which the bytes from Start up to End are sent.
type Stream struct {
	Start, End int64
	// At is the place of the next write. Whoever skips a part of the body must move it on.
	At int64
}

var streams = httpcore.NewLocal[Stream]()

// Streamed is for an earlier header filter that will write only the wanted parts of the body.
func Streamed(r *httpcore.Request) *Stream {
	s := &Stream{End: r.Out.ContentLength}
	streams.Set(r, s)
	return s
}

// FilterBody cuts the range out.
func (s *Stream) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	n := int64(len(p))
	part := p[min(max(s.Start-s.At, 0), n):min(max(s.End-s.At, 0), n)]
	s.At += n
	if len(part) > 0 && s.At >= s.End {
		flags |= httpcore.Flush // the rest of the body may take long
	}
	return next.Write(part, flags)
}
