package upstream

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// tunnel copies both ways after a 101. As in nginx, it ends when either side closes, or when
// neither has sent anything for the read timeout.
func (f *fetch) tunnel() httpcore.Result {
	r := f.Request
	_ = f.stopSender() // a failure shows again below
	client, err := r.Hijack()
	if err != nil {
		return httpcore.Abort
	}
	// What a client sends just before it leaves must still be passed on.
	r.Unwatch(f.Call)
	r.Watch(f.Call, false)
	r.Action = "proxying upgraded connection"
	client.Socket.SetReadTimeout(0)
	client.Socket.SetWriteTimeout(r.Scope.Core.SendTimeout)

	var active atomic.Int64 // when the client last sent, since the start of the try
	upward := make(chan error, 1)
	go func() {
		err := f.copyUp(client, &active)
		f.Conn.InterruptRead()
		upward <- err // last, because the call may end at once
	}()
	err = f.copyDown(client, &active)
	client.Socket.InterruptRead()
	f.Conn.InterruptWrite()
	if other := <-upward; errors.Is(err, netio.ErrInterrupted) {
		err = other
	}
	client.Socket.ClearReadInterrupt()
	f.Interrupt() // the connection is not HTTP any more, and must not be pooled
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.Logf(errlog.Error, "upstream timed out %s", errlog.Errno(netio.Errno(err)))
		return httpcore.Done
	}
	if netio.Errno(err) != 0 {
		r.Logf(errlog.Info, "recv() failed %s", errlog.Errno(err))
	}
	return httpcore.Outcome(r.Write(nil, httpcore.Last))
}

func (f *fetch) copyDown(client *httpcore.Hijacked, active *atomic.Int64) error {
	timeout := f.Choice.Timeouts.Read
	for {
		data, err := f.ReadBody(f.Buffer())
		if len(data) > 0 {
			n, err := client.Conn.Write(data)
			f.Request.AddSent(int64(n))
			if err != nil {
				return nil // the client has gone, which is how tunnels end
			}
			f.Conn.SetReadTimeout(timeout)
		}
		if err == nil && len(data) == 0 {
			f.dropBuffer()
			err = f.protocol.Wait()
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if left := timeout - (f.Elapsed() - time.Duration(active.Load())); left > 0 {
				f.Conn.SetReadTimeout(left)
				continue
			}
		}
		if err != nil {
			return err
		}
	}
}

func (f *fetch) copyUp(client *httpcore.Hijacked, active *atomic.Int64) error {
	forward := func(data []byte) error {
		active.Store(int64(f.Elapsed()))
		n, err := f.Conn.Write(data)
		f.Sent += int64(n)
		return err
	}
	if len(client.Buffered) > 0 {
		if err := forward(client.Buffered); err != nil {
			return err
		}
	}
	// A quiet tunnel holds only the small buffer.
	small := make([]byte, quietRead)
	var large *buffer
	for space := small; ; {
		n, err := client.Conn.Read(space)
		if n > 0 {
			if err := forward(space[:n]); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case large == nil && n == len(small):
			large = newBuffer()
			space = large[:]
		case large != nil && n < len(small):
			buffers.Put(large)
			large, space = nil, small
		}
	}
}
