package zlib

import (
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestGzipReadsWhatIsWritten(t *testing.T) {
	z, _ := newDeflater(9, 31)
	packed := z.write("one ", flushFull) + z.write("two", flushFinish)
	r, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(r); err != nil || string(text) != "one two" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestInflatingStopsAtTheLimit(t *testing.T) {
	z, _ := newDeflater(6, -15)
	mebibyte := z.write(strings.Repeat("x", 1<<20), flushFull)
	output, _, _, err := (&inflater{format: raw}).write(strings.Repeat(mebibyte, 10_000))
	if !errors.Is(err, errTooLarge) || len(output) != 0 {
		t.Errorf("got %d bytes, %v", len(output), err)
	}
}

func TestAnAbandonedStreamEndsItsGoroutine(t *testing.T) {
	f := &feed{more: make(chan struct{}), paused: make(chan struct{}, 1), input: "\x78\x9c\xcb"}
	done := make(chan struct{})
	go func() {
		f.run(detected)
		close(done)
	}()
	f.more <- struct{}{}
	<-f.paused
	close(f.more)
	<-done
	if f.err == nil || len(f.output) != 0 {
		t.Errorf("got %q, %v", f.output, f.err)
	}
}
