// Package h2server speaks HTTP/2 to a client. It owns the streams, flow control and the
// limits on what a client can make the server hold, on x/net's codecs. It gives requests
// no meaning, and does not accept, secure or close sockets.
//
// net/http's server passes every frame between several goroutines and writes each
// response by itself, which makes a request cost 2.7 times nginx's. Here one goroutine
// reads, streams queue their own frames, and one goroutine writes all that is queued.
package h2server

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	defaultWindow = 65535
	maxWindow     = 1<<31 - 1
	frameSize     = 16384 // which every peer takes
	headerSize    = 9     // of a frame
	lastStreamID  = 1<<31 - 1
)

// Socket is what a connection runs on.
type Socket interface {
	// Write must give up on a client that does not read.
	io.ReadWriter
	// InterruptRead makes a Read in progress, or else the next, fail.
	InterruptRead()
}

// Options are a connection's limits and its handler.
type Options struct {
	MaxStreams int
	// MaxHeadSize is counted as HTTP/2 counts, with 32 bytes added for each field.
	MaxHeadSize int
	// Preread is how much of a body may come before it is read. It is at least 64k.
	Preread int
	// HeadTimeout limits the wait for the first request and the arrival of each head, and IdleTimeout the wait for later requests.
	HeadTimeout, IdleTimeout time.Duration
	// Start must not wait, or use the stream. It has the stream served, and in the end released.
	Start func(*Stream)
}

// Fault is a breach of the protocol or of a limit, which ends the connection.
type Fault struct {
	Code http2.ErrCode
	Text string
}

func (f Fault) Error() string { return f.Text }

// parting is how far a connection has got in sending its client elsewhere.
type parting uint8

const (
	staying parting = iota
	warned          // the client has been told, and streams already on their way are taken
	parted          // no more streams are taken
	ended           // nothing more is queued
)

// Conn is one connection.
type Conn struct {
	socket  Socket
	options Options
	due     chan struct{} // wakes the writer

	mu      sync.Mutex
	state   parting
	streams map[uint32]*Stream // those whose response has not ended
	waiting []*Stream          // opened and not yet started
	// running counts the streams started and not yet released, and answered those of them whose response is whole.
	running, answered int
	// lastSeen is the highest stream that the client has opened, and lastTaken the highest not refused.
	lastSeen, lastTaken uint32
	lateHead            uint32 // the stream that timeHead has reset
	idleSince           time.Time
	timer               *time.Timer

	queued   *[]byte // nil if empty, so that an idle connection holds no buffer
	answers  int     // bytes in queued that no response accounts for
	writing  bool
	writeErr error
	blocked  []*Stream // waiting for sendWindow or for room in queued
	block    bytes.Buffer
	encoder  *hpack.Encoder

	sendWindow, initialWindow int64
	peerFrameSize             int
	shutSince                 time.Time // when sendWindow last fell to 0
	windowUsed                uint32    // received and not yet given back
	// received counts all of the client's bytes, and useful those of bodies and answered heads.
	received, useful int64
}

// New prepares a connection whose preface is still to be read.
func New(socket Socket, options Options) *Conn {
	if options.Preread <= defaultWindow+1 {
		options.Preread = defaultWindow
	}
	c := &Conn{
		socket: socket, options: options, due: make(chan struct{}, 1), streams: map[uint32]*Stream{},
		sendWindow: defaultWindow, initialWindow: defaultWindow, peerFrameSize: frameSize,
	}
	c.encoder = hpack.NewEncoder(&c.block)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queueSettings()
	c.queueNumbers(http2.FrameWindowUpdate, 0, maxWindow-defaultWindow)
	c.timer = time.AfterFunc(options.HeadTimeout, c.timerFired)
	return c
}

// Serve returns when the socket is no longer in use, with nil if it was the server that
// chose to end. Streams may still be running then.
func (c *Conn) Serve() error {
	written := make(chan struct{})
	go func() {
		c.write()
		c.socket.InterruptRead()
		close(written)
	}()
	err := c.read()

	c.mu.Lock()
	if fault, ok := errors.AsType[Fault](err); c.state == ended {
		err = nil
	} else if ok {
		c.queueNumbers(http2.FrameGoAway, 0, c.lastTaken, uint32(fault.Code))
	}
	var watchers []Watcher
	for _, s := range c.streams {
		watchers = append(watchers, s.abandon())
	}
	c.startWaiting()
	c.end()
	c.mu.Unlock()
	for _, watcher := range watchers {
		tell(watcher)
	}
	<-written
	if c.writeErr != nil {
		return c.writeErr
	}
	return err
}

// end lets the writer finish. Like the other unexported methods that change the
// connection, it needs c.mu unless it takes it.
func (c *Conn) end() {
	c.state = ended
	c.timer.Stop()
	wake(c.due)
}

// partingGrace is how long a client has to confirm that it has heard GOAWAY.
const partingGrace = time.Second

var partingPing = [8]byte{'g', 'o', ' ', 'a', 'w', 'a', 'y'}

// GoAway ends the connection once its requests have. It takes those that the client sends
// before it hears, which the answer to a ping marks (RFC 9113, 6.8), so none need be retried.
func (c *Conn) GoAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == staying {
		c.state = warned
		c.queueNumbers(http2.FrameGoAway, 0, lastStreamID, uint32(http2.ErrCodeNo))
		c.queueAnswer(http2.FramePing, 0, 0, partingPing[:])
		c.timer.Reset(partingGrace)
	}
}

func (c *Conn) part() {
	if c.state >= parted {
		return
	}
	c.state = parted
	c.queueNumbers(http2.FrameGoAway, 0, c.lastTaken, uint32(http2.ErrCodeNo))
	if len(c.streams) == 0 {
		c.end()
	}
}

// GiveUp reports whether the connection is idle. If so it takes no more requests.
func (c *Conn) GiveUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running > 0 || len(c.waiting) > 0 || c.queued != nil || c.writing {
		return false
	}
	c.end()
	return true
}

// timerFired sets the timer again if it came early, which spares every request from setting it.
func (c *Conn) timerFired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.options.IdleTimeout
	if len(c.streams) == 0 {
		left -= time.Since(c.idleSince)
	}
	if c.state == staying && c.lastTaken != 0 && left > 0 {
		c.timer.Reset(left)
	} else {
		c.part()
	}
}

// maxAnswered bounds the requests that go on after their response, beyond MaxStreams.
const maxAnswered = 128

// startWaiting starts as many streams as may run. One that was reset counts until it is
// released, or a client could start any amount of work.
func (c *Conn) startWaiting() {
	c.waiting = slices.DeleteFunc(c.waiting, func(s *Stream) bool {
		if c.running-min(c.answered, maxAnswered) >= c.options.MaxStreams {
			return s.abandoned
		}
		c.running++
		c.options.Start(s)
		return true
	})
}

// forget takes a stream out of the protocol.
func (c *Conn) forget(s *Stream) {
	delete(c.streams, s.id)
	if len(c.streams) > 0 {
		return
	}
	c.idleSince = time.Now()
	if c.state == parted {
		c.end()
	}
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
