package h2server

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/net/http2"

	"gateway/internal/http/h2fields"
	"gateway/internal/http/httphead"
)

// maxAnswers bounds the acknowledgements and refusals held for a client that does not read.
const maxAnswers = 256 << 10

var errFlood = Fault{http2.ErrCodeEnhanceYourCalm, "http2 flood detected"}

func breach(format string, args ...any) error {
	return Fault{http2.ErrCodeProtocol, fmt.Sprintf(format, args...)}
}

// source starts streams only when the reader runs out of frames, so that a body which
// came with its head is there when the request begins.
type source struct{ c *Conn }

func (s source) Read(p []byte) (int, error) {
	s.c.mu.Lock()
	s.c.startWaiting()
	s.c.mu.Unlock()
	return s.c.socket.Read(p)
}

// read takes frames until that fails.
func (c *Conn) read() error {
	reader, preface := bufio.NewReaderSize(source{c}, 4<<10), make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(reader, preface); err != nil {
		return err
	}
	if string(preface) != http2.ClientPreface {
		return breach("invalid connection preface")
	}
	framer := http2.NewFramer(nil, reader)
	framer.SetReuseFrames()
	framer.SetMaxReadFrameSize(uint32(max(c.ownFrameSize(), c.options.MaxHeadSize)))
	decoder := h2fields.NewDecoder(framer)
	for {
		header, err := framer.ReadFrameHeader()
		var frame http2.Frame
		if err == nil {
			err = c.checkFrame(header)
		}
		arrived := func() {}
		if err == nil && header.Type == http2.FrameHeaders &&
			(reader.Buffered() < int(header.Length) || !header.Flags.Has(http2.FlagHeadersEndHeaders)) {
			arrived = c.timeHead(header.StreamID)
		}
		if err == nil {
			frame, err = framer.ReadFrameForHeader(header)
		}
		if first, ok := frame.(*http2.HeadersFrame); ok && err == nil {
			frame, err = decoder.Decode(first, c.options.MaxHeadSize, c.options.MaxHeadSize)
		}
		arrived()
		var watcher Watcher
		c.mu.Lock()
		if err == nil {
			err = c.take(frame)
		}
		if failure, ok := errors.AsType[http2.StreamError](err); ok {
			watcher, err = c.failStream(header, failure)
		}
		// The second rule is nginx's.
		c.received += headerSize + int64(header.Length)
		if c.answers > maxAnswers || c.received/8 > c.useful+1<<20 {
			err = errFlood
		}
		c.mu.Unlock()
		tell(watcher)
		if err != nil {
			return explain(err)
		}
	}
}

// explain turns the framer's complaints into a Fault.
func explain(err error) error {
	if errors.Is(err, http2.ErrFrameTooLarge) {
		return Fault{http2.ErrCodeFrameSize, "client sent too large frame"}
	}
	if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		return Fault{http2.ErrCode(code), "client sent invalid frame (" + http2.ErrCode(code).String() + ")"}
	}
	return err
}

// failStream ends the stream of a frame that was wrong, or that reset it.
func (c *Conn) failStream(frame http2.FrameHeader, failure http2.StreamError) (Watcher, error) {
	id := frame.StreamID
	if id > c.lastSeen && (frame.Type != http2.FrameHeaders || id%2 == 0) {
		return nil, breach("client sent %v frame for idle stream %d", frame.Type, id)
	}
	c.lastSeen = max(c.lastSeen, id)
	if frame.Type != http2.FrameRSTStream {
		c.queueNumbers(http2.FrameRSTStream, id, uint32(failure.Code))
	}
	if s := c.streams[id]; s != nil {
		return s.abandon(), nil
	}
	return nil, nil
}

func streamError(code http2.ErrCode) error { return http2.StreamError{Code: code} }

func (c *Conn) take(frame http2.Frame) error {
	switch frame := frame.(type) {
	case *h2fields.Block:
		return c.takeFields(frame)
	case *http2.DataFrame:
		return c.takeData(frame)
	case *http2.WindowUpdateFrame:
		return c.takeWindow(frame)
	case *http2.RSTStreamFrame:
		return streamError(frame.ErrCode)
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			if err := c.takeSettings(frame); err != nil {
				return err
			}
			c.queueAnswer(http2.FrameSettings, http2.FlagSettingsAck, 0, nil)
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			c.queueAnswer(http2.FramePing, http2.FlagPingAck, 0, frame.Data[:])
		} else if c.state == warned && frame.Data == partingPing {
			c.part()
		}
	case *http2.PriorityFrame:
		if frame.StreamDep == frame.StreamID {
			return breach("client sent PRIORITY frame for stream %d with incorrect dependency", frame.StreamID)
		}
	}
	return nil
}

func (c *Conn) takeFields(frame *h2fields.Block) error {
	id := frame.StreamID
	if frame.Invalid {
		return streamError(http2.ErrCodeProtocol)
	}
	if s := c.streams[id]; s != nil { // trailers, which nothing reads
		switch {
		case s.bodyEnded:
			return streamError(http2.ErrCodeStreamClosed)
		case !frame.StreamEnded() || len(frame.PseudoFields()) > 0:
			return streamError(http2.ErrCodeProtocol)
		}
		s.receive(nil, true)
		return nil
	}
	switch {
	case id%2 == 0 || id <= c.lastSeen && len(frame.PseudoFields()) > 0:
		return breach("client sent HEADERS frame with incorrect identifier %d, the last was %d", id, c.lastSeen)
	case id <= c.lastSeen || id == c.lateHead || c.state >= parted: // it crossed our reset or GOAWAY
		c.lastSeen = max(c.lastSeen, id)
		return nil
	case frame.HasPriority() && frame.Priority.StreamDep == id:
		return breach("client sent HEADERS frame for stream %d with incorrect dependency", id)
	case len(c.streams) >= c.options.MaxStreams:
		return streamError(http2.ErrCodeRefusedStream)
	}
	s := &Stream{
		Fields: frame.Fields, Truncated: frame.Truncated, HasBody: !frame.StreamEnded(),
		conn: c, id: id, HeadSize: int64(frame.Size), sendWindow: c.initialWindow,
		receiveWindow: c.options.Preread, expected: -1, bodyEnded: frame.StreamEnded(),
	}
	for _, field := range frame.Fields {
		if field.Name != "content-length" {
			continue
		}
		if length, ok := httphead.ParseLength(field.Value); ok {
			s.expected = length
		}
	}
	if c.lastTaken == 0 && c.state == staying {
		c.timer.Reset(c.options.IdleTimeout)
	}
	c.streams[id], c.lastSeen, c.lastTaken, c.waiting = s, id, id, append(c.waiting, s)
	return nil
}

// takeData keeps the connection's window open: it is the streams' windows that bound memory.
func (c *Conn) takeData(frame *http2.DataFrame) error {
	c.windowUsed += frame.Length
	if c.windowUsed > maxWindow/2 {
		c.queueNumbers(http2.FrameWindowUpdate, 0, c.windowUsed)
		c.windowUsed = 0
	}
	c.useful += int64(len(frame.Data()))
	s := c.streams[frame.StreamID]
	switch {
	case s == nil && frame.StreamID <= c.lastSeen: // it crossed our reset
		return nil
	case s == nil || s.bodyEnded:
		return streamError(http2.ErrCodeStreamClosed)
	case int(frame.Length) > s.receiveWindow:
		return streamError(http2.ErrCodeFlowControl)
	}
	s.receiveWindow -= int(frame.Length)
	s.receive(frame.Data(), frame.StreamEnded())
	return nil
}

var errWindow = Fault{http2.ErrCodeFlowControl, "client violated connection flow control"}

func (c *Conn) takeWindow(frame *http2.WindowUpdateFrame) error {
	switch s := c.streams[frame.StreamID]; {
	case frame.StreamID == 0:
		c.sendWindow += int64(frame.Increment)
		if c.sendWindow > maxWindow {
			return errWindow
		}
		c.unblock()
	case frame.StreamID > c.lastSeen:
		return streamError(http2.ErrCodeProtocol)
	case s != nil && !s.widen(int64(frame.Increment)):
		return streamError(http2.ErrCodeFlowControl)
	}
	return nil
}

func (c *Conn) takeSettings(frame *http2.SettingsFrame) error {
	before := c.initialWindow
	for i := range frame.NumSettings() {
		setting := frame.Setting(i)
		if err := setting.Valid(); err != nil {
			return err
		}
		switch setting.ID {
		case http2.SettingHeaderTableSize:
			c.encoder.SetMaxDynamicTableSize(setting.Val)
		case http2.SettingMaxFrameSize:
			c.peerFrameSize = int(setting.Val)
		case http2.SettingInitialWindowSize:
			c.initialWindow = int64(setting.Val)
		}
	}
	if c.initialWindow == before {
		return nil
	}
	for _, s := range c.streams {
		if !s.widen(c.initialWindow - before) {
			return errWindow
		}
	}
	return nil
}
