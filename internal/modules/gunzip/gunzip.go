// Package gunzip is ngx_http_gunzip_module. It decompresses a response, as it
// streams, for a client that does not take gzip.
package gunzip

import (
	"errors"
	"io"
	"iter"

	inflate "github.com/klauspost/compress/gzip"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/gzip"
	"gateway/internal/sys/errlog"
)

type settings struct{ enabled bool }

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "gunzip", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Flag("gunzip", conf.AnyHTTP, "off", func(c *settings) *bool { return &c.enabled }),
			config.NoEffect("gunzip_buffers", conf.AnyHTTP, conf.Takes(2)),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if key.Of(s).enabled {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterGunzip, filter)
			}
			return nil
		},
	}
}

func filter(r *httpcore.Request) httpcore.Result {
	out := &r.Out
	if !httphead.EqualFold(out.Headers.Get("Content-Encoding"), "gzip") {
		return httpcore.Next
	}
	out.Vary = gzip.Varies(r)
	if gzip.Accepted(r) {
		return httpcore.Next
	}
	out.Headers.Del("Content-Encoding")
	out.BodyChanges()
	s := new(stream)
	s.resume, s.stop = iter.Pull(s.run)
	r.AddBodyFilter(s)
	r.OnEnd(s)
	return httpcore.Next
}

// stream is given its input, which the library expects to fetch. So the library
// runs as a coroutine, which yields each piece of output, and nil for more input.
type stream struct {
	resume func() ([]byte, bool)
	stop   func()
	yield  func([]byte) bool
	input  []byte
	last   bool
	err    error
}

// Read implements io.Reader for the library.
func (s *stream) Read(p []byte) (int, error) {
	for len(s.input) == 0 {
		if s.last || !s.yield(nil) {
			s.last = true
			return 0, io.EOF
		}
	}
	n := copy(p, s.input)
	s.input = s.input[n:]
	return n, nil
}

func (s *stream) run(yield func([]byte) bool) {
	s.yield = yield
	reader, err := inflate.NewReader(s)
	for buffer := make([]byte, 16<<10); err == nil; {
		var n int
		n, err = reader.Read(buffer)
		if n > 0 && !yield(buffer[:n]) {
			return
		}
	}
	if !errors.Is(err, io.EOF) {
		s.err = err
	}
}

// FilterBody implements httpcore.BodyFilter.
func (s *stream) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	s.input, s.last = p, flags&httpcore.Last != 0
	for text, _ := s.resume(); text != nil; text, _ = s.resume() {
		if err := next.Write(text, flags&httpcore.Hold); err != nil {
			return err
		}
	}
	if s.err != nil {
		next.Request().Logf(errlog.Error, "inflate() failed: %v", s.err)
		return httpcore.ErrAborted
	}
	return next.Write(nil, flags)
}

// Clean ends the coroutine.
func (s *stream) Clean(*httpcore.Request) {
	s.input = nil
	s.stop()
}
