package upstream

import (
	"errors"
	"io"
	"time"

	"gateway/internal/config/nginxconf"
)

// Open implements Source.
func (f *fetch) Open(buffering bool) {
	f.doing("reading upstream")
	if buffering && f.Options.limitRate != nil {
		f.rate, _ = nginxconf.ParseSize(f.Options.limitRate.Eval(f.Request)) // no limit if it is not a size
	}
}

// ReadBody is the protocol's, counted and kept to proxy_limit_rate.
func (f *fetch) ReadBody(buf []byte) ([]byte, error) {
	if f.rate > 0 {
		buf = buf[:min(max(f.rate/16, 1), int64(len(buf)))]
	}
	data, err := f.protocol.ReadBody(buf)
	f.Length += int64(len(data))
	// The wait follows the read, which also gives what came with the head. As in nginx, one buffer is free.
	if ahead := f.Length - f.Options.HeadLimit; f.rate > 0 && ahead > 0 && len(data) > 0 {
		due := time.Duration(float64(ahead) / float64(f.rate) * float64(time.Second))
		if err := f.Request.Sleep(due-f.Elapsed(), f.heedsClient()); err != nil {
			return nil, err
		}
	}
	return data, err
}

// Wait implements Source.
func (f *fetch) Wait() error { return f.protocol.Wait() }

// Buffered implements Source.
func (f *fetch) Buffered() bool { return f.protocol.Buffered() }

// Release implements Source.
func (f *fetch) Release() {
	_ = f.stopSender() // its failure shows in Reusable
	f.Tries.Release(f.reusable)
}

// Close implements Source.
func (f *fetch) Close(err error) {
	if err != nil && !errors.Is(err, io.EOF) {
		_, _ = f.diagnose(err) // it is too late for another try, or for a status
	}
	f.finishTry()
}
