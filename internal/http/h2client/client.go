// Package h2client speaks HTTP/2 to an upstream, one stream at a time on a connection,
// as nginx does. It owns the framing and flow control, on x/net's codecs. It does not
// dial, pool or time reads.
//
// net/http's client cannot match nginx: it cannot time a wait for the peer's window, as
// grpc_send_timeout does, and its own reader on every connection rules out a timeout for
// each read, and pools that hold idle connections without a goroutine.
package h2client

import (
	"bufio"
	"bytes"
	"io"
	"sync"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/h2fields"
)

const (
	defaultWindow = 65535
	frameSize     = 16384 // which every peer takes
	// maxWindow is what we offer. With one stream, TCP's own window holds the peer back.
	maxWindow    = 1<<31 - 1
	lastStreamID = 1<<31 - 1
)

// Client is one connection. After Begin, one goroutine may call WriteData while another
// calls Next.
type Client struct {
	conn   io.Writer
	reader *bufio.Reader
	framer *http2.Framer // its reading half is Next's, and its writing half needs mu

	decoder   *h2fields.Decoder
	headLimit int
	inBody    bool // the stream's final head has come

	// Bytes received and not yet given back to the peer's windows.
	connUsed, streamUsed uint32
	goingAway            bool

	mu            sync.Mutex
	stream        uint32
	queued, spare *bytes.Buffer
	flushing      bool
	block         bytes.Buffer
	encoder       *hpack.Encoder
	connWindow    int64
	streamWindow  int64
	initialWindow int64
	sentEnd       bool
	stopped       bool
	changed       chan struct{} // wakes WriteData
}

// New returns a client for a fresh connection. It sends nothing until Begin.
func New(conn io.ReadWriter) *Client {
	c := &Client{
		conn: conn, reader: bufio.NewReaderSize(conn, frameSize),
		queued: new(bytes.Buffer), spare: new(bytes.Buffer), changed: make(chan struct{}, 1),
		connWindow: defaultWindow, initialWindow: defaultWindow,
	}
	c.encoder = hpack.NewEncoder(&c.block)
	c.framer = http2.NewFramer(queue{c}, c.reader)
	c.framer.SetReuseFrames()
	c.framer.SetMaxReadFrameSize(frameSize)
	c.decoder = h2fields.NewDecoder(c.framer)
	c.queued.WriteString(http2.ClientPreface)
	queued(c.framer.WriteSettings(
		http2.Setting{ID: http2.SettingEnablePush},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: maxWindow}))
	queued(c.framer.WriteWindowUpdate(0, maxWindow-defaultWindow))
	return c
}

// queue collects frames, so that the reader can answer a ping without waiting for a
// writer that is stuck.
type queue struct{ c *Client }

func (q queue) Write(p []byte) (int, error) { return q.c.queued.Write(p) }

// queued discards the result of writing a well-formed frame to memory.
func queued(error) {}

// Reusable reports, once the response has ended and WriteData has returned, whether the
// connection can carry another stream.
func (c *Client) Reusable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sentEnd && !c.goingAway && c.stream < lastStreamID && c.reader.Buffered() == 0 && c.queued.Len() == 0
}
