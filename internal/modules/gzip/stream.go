package gzip

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/gzip"

	"gateway/internal/http/httpcore"
)

const (
	maxLevel = 9
	// slice is the most input compressed before its output is passed on.
	slice = 64 << 10
	// framing is gzip's header and trailer, which $gzip_ratio leaves out.
	framing = 18
	unixOS  = 3
)

type compressor struct {
	writer *gzip.Writer
	output bytes.Buffer
}

// compressors are pooled by level, since each holds several hundred kilobytes.
var compressors [maxLevel + 1]sync.Pool

// stream compresses one response.
type stream struct {
	*compressor
	level               int
	read, written       int64
	unflushed, finished bool
}

var current = httpcore.NewLastingLocal[stream]()

func compress(r *httpcore.Request, level int) {
	s := &stream{level: level, written: -framing}
	current.Set(r, s)
	r.AddBodyFilter(s)
	r.OnEnd(s)
}

func (s *stream) begin() {
	s.compressor, _ = compressors[s.level].Get().(*compressor)
	if s.compressor == nil {
		s.compressor = new(compressor)
		s.writer, _ = gzip.NewWriterLevel(nil, s.level) // the level was checked at load
	}
	s.output.Reset()
	s.writer.Reset(&s.output)
	s.writer.OS = unixOS
}

// Clean gives the compressor back.
func (s *stream) Clean(*httpcore.Request) {
	if s.compressor != nil {
		compressors[s.level].Put(s.compressor)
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
