package h2client

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/net/http2"

	"gateway/internal/http/h2fields"
	"gateway/internal/http/httphead"
)

// Part is a piece of the response: a head, data or the trailers.
type Part struct {
	// IsFields is set for a head or trailers. Only a head has a Status.
	IsFields bool
	Status   string
	// Data is valid until the next call of Next.
	Data []byte
	End  bool
	// Size is the frame's, on the wire.
	Size int
}

// ProtocolError is a fault of the peer, in the words of nginx's log.
type ProtocolError struct {
	Text string
	// Refusal is set if the peer reset the stream or is going away, and broke no rule.
	Refusal bool
}

func (e ProtocolError) Error() string { return e.Text }

func fault(format string, args ...any) error {
	return ProtocolError{Text: fmt.Sprintf(format, args...)}
}

func refusal(what string, code http2.ErrCode) error {
	return ProtocolError{Text: fmt.Sprintf("upstream %s with error %d", what, code), Refusal: true}
}

// headerSize is that of a frame's header.
const headerSize = 9

// maxQueued bounds the answers that a peer which does not read can make us hold.
const maxQueued = 1 << 20

// maxTrailers bounds the sum of the trailers, which nginx does not.
const maxTrailers = 1 << 20

// WaitBytes waits until Next has bytes at hand. Its errors, such as a timeout, leave the
// client as it was.
func (c *Client) WaitBytes() error {
	_, err := c.reader.Peek(1)
	return err
}

// Buffered reports whether Next has bytes at hand.
func (c *Client) Buffered() bool { return c.reader.Buffered() > 0 }

// Next reads one frame, and appends its fields, if any, to fields. The part is empty if
// the frame was not of the response. After an error the client is of no more use.
func (c *Client) Next(fields *httphead.Fields) (Part, error) {
	frame, err := c.framer.ReadFrame()
	if first, ok := frame.(*http2.HeadersFrame); ok && err == nil {
		limit := c.headLimit
		if c.inBody {
			limit = max(limit, maxTrailers)
		}
		frame, err = c.decoder.Decode(first, limit, c.headLimit)
	}
	if err != nil {
		return Part{}, c.readError(err)
	}
	part, err := c.take(frame, fields)
	part.Size = headerSize + int(frame.Header().Length)
	return part, err
}

// Settle handles the frames that arrived together with the end of the response, such
// as a ping, so that the connection can be Reusable.
func (c *Client) Settle() {
	for c.reader.Buffered() >= headerSize {
		header, _ := c.reader.Peek(headerSize) // it is buffered
		size := int(header[0])<<16 | int(header[1])<<8 | int(header[2])
		if c.reader.Buffered() < headerSize+size || http2.FrameType(header[3]) <= http2.FrameHeaders {
			return
		}
		frame, err := c.framer.ReadFrame()
		if reset, ok := frame.(*http2.RSTStreamFrame); ok && reset.ErrCode == http2.ErrCodeNo {
			continue // it only declines the rest of the request
		}
		if err == nil {
			_, err = c.take(frame, nil)
		}
		if err != nil {
			c.goingAway = true
			return
		}
	}
}

func (c *Client) readError(err error) error {
	var connErr http2.ConnectionError
	var streamErr http2.StreamError
	switch {
	case errors.Is(err, http2.ErrFrameTooLarge):
		return fault("upstream sent too large http2 frame")
	case errors.As(err, &streamErr):
		return fault("upstream sent invalid header")
	case errors.As(err, &connErr):
		return fault("upstream sent invalid http2 frame")
	}
	return err
}

func (c *Client) take(frame http2.Frame, fields *httphead.Fields) (Part, error) {
	id := frame.Header().StreamID
	switch frame := frame.(type) {
	case *h2fields.Block:
		if id != c.stream {
			break
		}
		if frame.Truncated {
			return Part{}, fault("upstream sent too big header")
		}
		status := frame.PseudoValue("status")
		if frame.Invalid || status == "" && len(frame.PseudoFields()) > 0 {
			return Part{}, fault("upstream sent invalid header")
		}
		c.inBody = !strings.HasPrefix(status, "1")
		for _, field := range frame.RegularFields() {
			fields.Add(field.Name, field.Value)
		}
		return Part{IsFields: true, Status: status, End: frame.StreamEnded()}, nil
	case *http2.DataFrame:
		if id != c.stream {
			break
		}
		return Part{Data: frame.Data(), End: frame.StreamEnded()}, c.received(frame.Length)
	case *http2.RSTStreamFrame:
		if id != c.stream {
			return Part{}, nil
		}
		return Part{}, refusal("rejected request", frame.ErrCode)
	case *http2.GoAwayFrame:
		c.goingAway = true
		if frame.LastStreamID < c.stream {
			return Part{}, refusal("sent goaway", frame.ErrCode)
		}
		return Part{}, nil
	default:
		return Part{}, c.control(frame)
	}
	return Part{}, fault("upstream sent frame for unknown stream %d", id)
}

// received opens the peer's windows again once they are half used.
func (c *Client) received(n uint32) error {
	c.connUsed += n
	c.streamUsed += n
	if c.connUsed < maxWindow/2 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	queued(c.framer.WriteWindowUpdate(0, c.connUsed))
	queued(c.framer.WriteWindowUpdate(c.stream, c.streamUsed))
	c.connUsed, c.streamUsed = 0, 0
	return c.answer()
}

func (c *Client) control(frame http2.Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch frame := frame.(type) {
	case *http2.PushPromiseFrame:
		return fault("upstream sent unexpected http2 frame: 5")
	case *http2.WindowUpdateFrame:
		switch frame.StreamID {
		case 0:
			c.connWindow += int64(frame.Increment)
		case c.stream:
			c.streamWindow += int64(frame.Increment)
		}
		if max(c.connWindow, c.streamWindow) > maxWindow {
			return fault("upstream sent too large window update")
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			queued(c.framer.WritePing(true, frame.Data))
		}
	case *http2.SettingsFrame:
		if frame.IsAck() {
			break
		}
		if size, ok := frame.Value(http2.SettingInitialWindowSize); ok {
			c.streamWindow += int64(size) - c.initialWindow
			c.initialWindow = int64(size)
		}
		if size, ok := frame.Value(http2.SettingHeaderTableSize); ok {
			c.encoder.SetMaxDynamicTableSize(size)
		}
		queued(c.framer.WriteSettingsAck())
	}
	return c.answer()
}

// answer sends queued frames for the reader, and wakes the writer. It needs c.mu.
func (c *Client) answer() error {
	if c.queued.Len() > maxQueued {
		return fault("upstream sent too many control frames")
	}
	// A peer that has closed may have sent its whole response first, so reading goes on.
	if c.flush() != nil {
		c.goingAway = true
	}
	return nil
}
