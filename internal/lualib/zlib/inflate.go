package zlib

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"runtime"

	"gateway/internal/sys/gcpace"
)

// maxInflated bounds what one piece of input may inflate to.
const maxInflated = 128 << 20

var (
	errTooLarge   = errors.New("one piece of input inflates to more than 128 MiB, or than the memory limit allows")
	errDictionary = zlib.ErrDictionary
)

// inflater takes a stream in pieces. Go's decompressors pull their input, so one runs on a
// goroutine of its own, in turns with the caller. It ends with the stream or with the inflater.
type inflater struct {
	format format
	feed   *feed
}

// feed is what the two goroutines share. Only one of them runs at a time.
type feed struct {
	more, paused chan struct{}
	input        string
	output       []byte
	ended        bool
	err          error
}

// write returns what data inflates to, how much of it was used, and whether the stream has ended.
func (z *inflater) write(data string) (output []byte, used int, ended bool, err error) {
	if data == "" {
		return nil, 0, false, nil
	}
	if z.feed == nil {
		z.feed = &feed{more: make(chan struct{}), paused: make(chan struct{}, 1)}
		go z.feed.run(z.format)
		runtime.AddCleanup(z, func(more chan struct{}) { close(more) }, z.feed.more)
	} else if z.feed.ended {
		return nil, 0, true, z.feed.err
	}
	f := z.feed
	f.input = data
	f.more <- struct{}{}
	<-f.paused
	output, used = f.output, len(data)-len(f.input)
	f.input, f.output = "", nil
	runtime.KeepAlive(z)
	return output, used, f.ended, f.err
}

func (f *feed) run(format format) {
	<-f.more
	var r io.Reader
	switch {
	case format == raw:
		r = flate.NewReader(f)
	case format == gzipped || format == detected && f.input[0] == gzipMagic:
		r, f.err = oneGzipMember(f)
	default:
		r, f.err = zlib.NewReader(f)
	}
	if f.err == nil {
		_, f.err = io.Copy(f, r)
	}
	f.ended = true
	select {
	case f.paused <- struct{}{}:
	default: // nobody is left to tell
	}
}

func oneGzipMember(f *feed) (io.Reader, error) {
	r, err := gzip.NewReader(f)
	if err == nil {
		r.Multistream(false)
	}
	return r, err
}

// await waits for input, and reports false once the inflater has been dropped.
func (f *feed) await() bool {
	if f.input == "" && !f.ended {
		f.paused <- struct{}{}
		_, alive := <-f.more
		f.ended = !alive
	}
	return !f.ended
}

// ReadByte keeps the decompressors from reading past the end of the stream.
func (f *feed) ReadByte() (byte, error) {
	if !f.await() {
		return 0, io.ErrUnexpectedEOF
	}
	c := f.input[0]
	f.input = f.input[1:]
	return c, nil
}

func (f *feed) Read(p []byte) (int, error) {
	if !f.await() {
		return 0, io.ErrUnexpectedEOF
	}
	n := copy(p, f.input)
	f.input = f.input[n:]
	return n, nil
}

func (f *feed) Write(p []byte) (int, error) {
	if size := len(f.output) + len(p); size > maxInflated || size > cap(f.output) && !gcpace.Admit(size) {
		f.output = nil
		return 0, errTooLarge
	}
	f.output = append(f.output, p...)
	return len(p), nil
}
