package h2server

import (
	"time"

	"golang.org/x/net/http2"
)

// ownFrameSize is the largest frame that a client may send. A connection keeps a buffer as large
// as its largest, so this grows only where the configuration has given bodies more memory.
func (c *Conn) ownFrameSize() int {
	if c.options.Preread > defaultWindow {
		return min(c.options.Preread, readWindow)
	}
	return frameSize
}

// checkFrame judges a frame before its payload is waited for. As in nginx, a head may come
// in one frame of any size that a head may have.
func (c *Conn) checkFrame(header http2.FrameHeader) error {
	switch {
	case header.Type == http2.FramePushPromise:
		return breach("client sent PUSH_PROMISE frame")
	case int(header.Length) > c.ownFrameSize() && header.Type != http2.FrameHeaders:
		return http2.ErrFrameTooLarge
	}
	return nil
}

// timeHead resets a new stream whose head, which has begun, is not whole within HeadTimeout.
// The connection stays, so the head is still decoded when it comes. Call done then. One that
// has served nothing is kept for two more timeouts at most, where nginx keeps it as an idle one.
func (c *Conn) timeHead(id uint32) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastSeen == 0 && c.state == staying {
		c.timer.Reset(c.options.HeadTimeout + min(2*c.options.HeadTimeout, c.options.IdleTimeout))
	}
	timer := time.AfterFunc(c.options.HeadTimeout, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if id > c.lastSeen {
			c.lateHead = id
			c.queueNumbers(http2.FrameRSTStream, id, uint32(http2.ErrCodeProtocol))
		}
	})
	return func() { timer.Stop() }
}
