package h2server

import (
	"encoding/binary"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/httphead"
)

// queueLimit is how much may be queued before responses wait for the writer.
const queueLimit = 64 << 10

var queues = sync.Pool{New: func() any { return new([]byte) }}

// write sends what is queued until the connection ends or the socket fails.
func (c *Conn) write() {
	for range c.due {
		// Streams that are ready to run get to add their frames to this write.
		runtime.Gosched()
		c.mu.Lock()
		for c.queued != nil && c.writeErr == nil {
			batch := c.queued
			c.queued, c.answers, c.writing = nil, 0, true
			c.unblock()
			c.mu.Unlock()
			_, err := c.socket.Write(*batch)
			*batch = (*batch)[:0]
			if cap(*batch) <= 2*queueLimit {
				queues.Put(batch)
			}
			c.mu.Lock()
			c.writing, c.writeErr = false, err
		}
		done := c.state == ended || c.writeErr != nil
		c.mu.Unlock()
		if done {
			return
		}
	}
}

// unblock wakes the streams that have waited longest for the connection, as many as there is
// room for. With a small window, waking them all would cost far more than the data does.
// A woken stream queues a frame, whose write calls this again, or else calls it itself.
func (c *Conn) unblock() {
	if len(c.blocked) == 0 || c.full() {
		return
	}
	room := min(c.sendWindow, queueLimit)
	c.blocked = slices.DeleteFunc(c.blocked, func(s *Stream) bool {
		if s.wanted > 0 && room <= 0 {
			return false
		}
		room -= s.wanted
		s.blocked = false
		wake(s.writable)
		return true
	})
}

func (c *Conn) full() bool { return c.queued != nil && len(*c.queued) >= queueLimit }

func (c *Conn) queueFrame(kind http2.FrameType, flags http2.Flags, id uint32, payload []byte) {
	if c.state == ended {
		return
	}
	if c.queued == nil {
		c.queued, _ = queues.Get().(*[]byte)
		wake(c.due)
	}
	size := len(payload)
	frame := append(*c.queued, byte(size>>16), byte(size>>8), byte(size), byte(kind), byte(flags))
	*c.queued = append(binary.BigEndian.AppendUint32(frame, id), payload...)
}

// queueAnswer queues a frame that cannot wait for room, and so is counted.
func (c *Conn) queueAnswer(kind http2.FrameType, flags http2.Flags, id uint32, payload []byte) {
	c.answers += headerSize + len(payload)
	c.queueFrame(kind, flags, id, payload)
}

// queueNumbers queues a WINDOW_UPDATE, RST_STREAM or GOAWAY.
func (c *Conn) queueNumbers(kind http2.FrameType, id uint32, numbers ...uint32) {
	payload := make([]byte, 0, 8)
	for _, number := range numbers {
		payload = binary.BigEndian.AppendUint32(payload, number)
	}
	c.queueAnswer(kind, 0, id, payload)
}

func (c *Conn) queueSettings() {
	var settings []byte
	add := func(id http2.SettingID, value int) {
		settings = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(settings, uint16(id)), uint32(value))
	}
	add(http2.SettingMaxConcurrentStreams, c.options.MaxStreams)
	if c.options.Preread > defaultWindow {
		add(http2.SettingInitialWindowSize, c.options.Preread)
		add(http2.SettingMaxFrameSize, c.ownFrameSize())
	}
	c.queueAnswer(http2.FrameSettings, 0, 0, settings)
}

// queueFields queues a head or trailers, which must go out in the order they were encoded.
func (c *Conn) queueFields(id uint32, fields httphead.Fields, flags http2.Flags) {
	c.block.Reset()
	for _, field := range fields {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: field.Name, Value: field.Value}) // to memory
	}
	for kind := http2.FrameHeaders; ; kind, flags = http2.FrameContinuation, 0 {
		piece := c.block.Next(c.peerFrameSize)
		if c.block.Len() == 0 {
			c.queueFrame(kind, flags|http2.FlagHeadersEndHeaders, id, piece)
			return
		}
		c.queueFrame(kind, flags, id, piece)
	}
}
