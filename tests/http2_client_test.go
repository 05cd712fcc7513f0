package tests

import (
	"bytes"
	"io"
	"net"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// frameClient speaks HTTP/2 frame by frame, to do what a library's client would not.
// Its writes may fail unseen, since the gateway is free to hang up on it.
type frameClient struct {
	*http2.Framer
	conn net.Conn
	last uint32
}

// speakHTTP2 offers the gateway that window for each stream, and no limit for them all.
func speakHTTP2(conn net.Conn, window uint32) *frameClient {
	c := &frameClient{Framer: http2.NewFramer(conn, conn), conn: conn}
	_, _ = io.WriteString(conn, http2.ClientPreface)
	_ = c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	_ = c.WriteWindowUpdate(0, 1<<30)
	return c
}

// get starts a request, and returns its stream.
func (c *frameClient) get(path string) uint32 {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", "a"}, {":path", path}} {
		_ = encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true})
	}
	c.last = (c.last + 1) | 1
	_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: c.last, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
	return c.last
}

// readBody returns the length of the next response's body. each is told of every piece.
func (c *frameClient) readBody(t *testing.T, each func(size int)) (length int) {
	t.Helper()
	for {
		frame, err := c.ReadFrame()
		if _, reset := frame.(*http2.RSTStreamFrame); reset || err != nil {
			t.Fatalf("after %d bytes: %v, %v", length, frame, err)
		}
		if data, ok := frame.(*http2.DataFrame); ok {
			length += len(data.Data())
			if data.StreamEnded() {
				return length
			}
			if each != nil {
				each(len(data.Data()))
			}
		}
	}
}

// sync returns once the gateway has seen all that was sent, or has hung up.
func (c *frameClient) sync() {
	_ = c.WritePing(false, [8]byte{})
	for {
		frame, err := c.ReadFrame()
		if _, pong := frame.(*http2.PingFrame); pong || err != nil {
			return
		}
	}
}
