// Package compressor compresses a response's body as it streams, in any coding,
// and reads Accept-Encoding. It knows no directive and no format.
package compressor

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"sync"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
)

// slice is the most input compressed before its output is passed on.
const slice = 64 << 10

// Writer is a library's compressor.
type Writer interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// Coding is a format, at one level of compression.
type Coding struct {
	// Name is the value of Content-Encoding.
	Name string
	// Framing is the length of the header and trailer, which the ratio leaves out.
	Framing int64
	New     func() Writer

	// idle compressors are kept, since each holds several hundred kilobytes or more.
	idle sync.Pool
}

type compressor struct {
	writer Writer
	output bytes.Buffer
}

// stream compresses one response.
type stream struct {
	*compressor
	coding              *Coding
	read, written       int64
	unflushed, finished bool
}

var current = httpcore.NewLastingLocal[stream]()

// Suits reports whether a response is one to compress, for a client that agrees.
func Suits(r *httpcore.Request, types httpcore.TypeSet, minLength int64) bool {
	out := &r.Out
	return (out.Status == 200 || out.Status == 403 || out.Status == 404) && !r.HeaderOnly() &&
		(out.ContentLength < 0 || out.ContentLength >= minLength) &&
		types.Has(out) && strings.TrimSpace(out.Headers.Get("Content-Encoding")) == ""
}

// Apply has the response compressed. Call it from a header filter.
func (c *Coding) Apply(r *httpcore.Request) {
	r.Out.Headers.Set("Content-Encoding", c.Name)
	r.Out.BodyChanges()
	if r.Method == "HEAD" {
		return
	}
	s := &stream{coding: c, written: -c.Framing}
	current.Set(r, s)
	r.AddBodyFilter(s)
	r.OnEnd(s)
}

// Ratio is the variable, such as $gzip_ratio, that a coding's name has.
func Ratio(name string) func([]byte, *httpcore.Request) ([]byte, bool) {
	return func(dst []byte, r *httpcore.Request) ([]byte, bool) {
		s := current.Get(r)
		if s == nil || !s.finished || s.coding.Name != name {
			return dst, false
		}
		return strconv.AppendFloat(dst, float64(s.read)/float64(max(s.written, 1)), 'f', 2, 64), true
	}
}

func (s *stream) begin() {
	s.compressor, _ = s.coding.idle.Get().(*compressor)
	if s.compressor == nil {
		s.compressor = &compressor{writer: s.coding.New()}
	}
	s.output.Reset()
	s.writer.Reset(&s.output)
}

// Clean gives the compressor back.
func (s *stream) Clean(*httpcore.Request) {
	if s.compressor != nil {
		s.coding.idle.Put(s.compressor)
		s.compressor = nil
	}
}

// FilterBody implements httpcore.BodyFilter. The writer's errors are dropped
// because it writes only to memory.
func (s *stream) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	if s.compressor == nil {
		if len(p) == 0 && flags&httpcore.Last == 0 {
			return next.Write(nil, flags)
		}
		s.begin()
	}
	s.read += int64(len(p))
	s.unflushed = s.unflushed || len(p) > 0
	for ; len(p) > slice; p = p[slice:] {
		_, _ = s.writer.Write(p[:slice])
		if err := s.pass(next, flags&httpcore.Hold); err != nil {
			return err
		}
	}
	_, _ = s.writer.Write(p)
	switch {
	case flags&httpcore.Last != 0:
		_ = s.writer.Close()
		s.finished = true
		defer s.Clean(nil)
	case flags&httpcore.Flush != 0 && s.unflushed:
		_ = s.writer.Flush()
		s.unflushed = false
	}
	return s.pass(next, flags)
}

func (s *stream) pass(next httpcore.Writer, flags httpcore.WriteFlags) error {
	if s.output.Len() == 0 && flags&^httpcore.Hold == 0 {
		return nil
	}
	s.written += int64(s.output.Len())
	err := next.Write(s.output.Bytes(), flags)
	s.output.Reset()
	return err
}

// Offers looks in an Accept-Encoding for a coding with a weight above zero. As in nginx, "*" does not count.
func Offers(header, name string) bool {
	for item := range strings.SplitSeq(header, ",") {
		coding, parameter, weighted := strings.Cut(item, ";")
		if !httphead.EqualFold(strings.TrimSpace(coding), name) {
			continue
		}
		parameter = strings.TrimSpace(parameter)
		if !weighted || parameter == "" {
			return true
		}
		if !httphead.HasPrefixFold(parameter, "q=") {
			return false
		}
		weight, err := strconv.ParseFloat(parameter[2:], 64)
		return err == nil && weight > 0 && weight <= 1
	}
	return false
}
