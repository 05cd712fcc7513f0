package h2client

import (
	"errors"
	"os"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/httphead"
)

// ErrStopped is returned by WriteData after StopWriting.
var ErrStopped = errors.New("stream stopped")

// Begin queues the head of a new stream, for Flush or WriteData to send. The names must
// be in lower case, with the pseudo-headers first. A reply's head may take headLimit
// bytes, counted as HTTP/2 counts them, and so may each trailer.
func (c *Client) Begin(fields httphead.Fields, end bool, headLimit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stream = (c.stream + 1) | 1
	c.streamWindow, c.streamUsed, c.sentEnd, c.stopped = c.initialWindow, 0, end, false
	c.headLimit, c.inBody = headLimit, false
	c.block.Reset()
	for _, field := range fields {
		queued(c.encoder.WriteField(hpack.HeaderField{Name: field.Name, Value: field.Value}))
	}
	first := c.block.Next(frameSize)
	queued(c.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: c.stream, BlockFragment: first, EndStream: end, EndHeaders: c.block.Len() == 0,
	}))
	for c.block.Len() > 0 {
		next := c.block.Next(frameSize)
		queued(c.framer.WriteContinuation(c.stream, c.block.Len() == 0, next))
	}
}

// Fits reports whether size bytes go in one frame, for which the peer's windows are open.
func (c *Client) Fits(size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int64(size) <= min(frameSize, c.connWindow, c.streamWindow)
}

// Flush sends what is queued, unless another goroutine is already doing so.
func (c *Client) Flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.flush()
}

// flush needs c.mu, and drops it while it writes.
func (c *Client) flush() (err error) {
	if c.flushing {
		return nil
	}
	c.flushing = true
	for err == nil && c.queued.Len() > 0 {
		batch := c.queued
		c.queued, c.spare = c.spare, batch
		c.mu.Unlock()
		_, err = batch.WriteTo(c.conn)
		c.mu.Lock()
	}
	c.flushing = false
	c.wakeWriter()
	return err
}

func (c *Client) wakeWriter() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// WriteData sends p, and then the end of the request if end is set. It waits for at
// most timeout each time that the peer's window is shut.
func (c *Client) WriteData(p []byte, end bool, timeout time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.awaitRoom(len(p) > 0, timeout); err != nil {
			return err
		}
		n := max(min(int64(len(p)), frameSize, c.connWindow, c.streamWindow), 0)
		c.connWindow -= n
		c.streamWindow -= n
		last := int(n) == len(p)
		c.sentEnd = last && end
		queued(c.framer.WriteData(c.stream, c.sentEnd, p[:n]))
		if err := c.flush(); err != nil || last {
			return err
		}
		p = p[n:]
	}
}

// awaitRoom needs c.mu, and drops it while it waits.
func (c *Client) awaitRoom(needWindow bool, timeout time.Duration) error {
	var expired <-chan time.Time
	for !c.stopped {
		if !c.flushing && (!needWindow || min(c.connWindow, c.streamWindow) > 0) {
			return nil
		}
		if !c.flushing && c.queued.Len() > 0 { // the peer may open its window once it has the head
			if err := c.flush(); err != nil {
				return err
			}
			continue
		}
		if expired == nil && timeout > 0 {
			expired = time.After(timeout)
		}
		c.mu.Unlock()
		select {
		case <-c.changed:
			c.mu.Lock()
		case <-expired:
			c.mu.Lock()
			return os.ErrDeadlineExceeded
		}
	}
	return ErrStopped
}

// StopWriting ends a WriteData that waits for the peer's window, and any later one of
// this stream.
func (c *Client) StopWriting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.wakeWriter()
}
