package conditional

import (
	"errors"
	"io"
	"os"
	"sync"

	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

type chunk [32 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// SendFile sends the head in r.Out, and then its ContentLength bytes of file.
// Only the ranges that were asked for are read.
func SendFile(r *httpcore.Request, file *os.File) error {
	r.Out.AllowRanges = true
	return Send(r, file, r.Out.ContentLength)
}

// File is a body that can be read in any order. Its name is for the log.
type File interface {
	io.ReaderAt
	Name() string
}

// Send is SendFile for a head that need not give the size, nor allow ranges.
func Send(r *httpcore.Request, file File, size int64) error {
	p := &plan{spans: []span{{end: size}}}
	seekable.Set(r, p)
	if err := r.SendHeader(); err != nil || r.HeaderOnly() {
		return err
	}
	buffer, _ := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	for _, s := range p.spans {
		if s.heading != "" {
			if err := r.Write([]byte(s.heading), 0); err != nil {
				return err
			}
		}
		for s.start < s.end {
			data := buffer[:min(s.end-s.start, int64(len(buffer)))]
			if err := read(r, file, data, s.start); err != nil {
				return err
			}
			s.start += int64(len(data))
			if s.start == s.end && p.closing == "" {
				return r.Write(data, httpcore.Last)
			}
			if err := r.Write(data, 0); err != nil {
				return err
			}
		}
	}
	return r.Write([]byte(p.closing), httpcore.Last)
}

func read(r *httpcore.Request, file File, data []byte, offset int64) error {
	n, err := file.ReadAt(data, offset)
	switch {
	case errors.Is(err, io.EOF):
		r.Logf(errlog.Alert, `pread() read only %d of %d from "%s"`, n, len(data), file.Name())
	case err != nil:
		r.Logf(errlog.Crit, `pread() "%s" failed %s`, file.Name(), errlog.Errno(err))
	}
	return err
}
