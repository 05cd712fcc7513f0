package h2server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/httphead"
)

const patience = 30 * time.Second

type pipeEnd struct{ net.Conn }

func (p pipeEnd) InterruptRead() { _ = p.SetReadDeadline(time.Unix(1, 0)) }

// peer is a client, and the handler of the streams that it opens.
type peer struct {
	*http2.Framer
	t       *testing.T
	server  *Conn
	started chan *Stream
	served  chan error
}

var ok = httphead.Fields{{Name: ":status", Value: "200"}}

func connect(t *testing.T, settings ...http2.Setting) *peer {
	t.Parallel()
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	_ = near.SetDeadline(time.Now().Add(patience))
	p := &peer{Framer: http2.NewFramer(near, near), t: t, started: make(chan *Stream, 8), served: make(chan error, 1)}
	p.AllowIllegalWrites, p.ReadMetaHeaders = true, hpack.NewDecoder(4096, nil)
	p.server = New(pipeEnd{far}, Options{
		MaxStreams: 2, MaxHeadSize: 1000, HeadTimeout: patience, IdleTimeout: patience,
		Start: func(s *Stream) { p.started <- s },
	})
	go func() {
		p.served <- p.server.Serve()
		_ = far.Close()
	}()
	_, _ = io.WriteString(near, http2.ClientPreface)
	_ = p.WriteSettings(settings...)
	p.expect("SETTINGS 0", "WINDOW_UPDATE 0 2147418112", "SETTINGS 0")
	return p
}

func encode(pairs ...string) []byte {
	var block bytes.Buffer
	for pair := range slices.Chunk(pairs, 2) {
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true})
	}
	return block.Bytes()
}

func (p *peer) open(id uint32, end bool, pairs ...string) {
	block := encode(append([]string{":method", "POST", ":scheme", "http", ":path", "/"}, pairs...)...)
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block, EndStream: end, EndHeaders: true})
}

// expect asserts the server's next frames.
func (p *peer) expect(frames ...string) {
	p.t.Helper()
	for _, want := range frames {
		frame, err := p.ReadFrame()
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(frame.Header().Type, " ", frame.Header().StreamID)
		}
		switch f := frame.(type) {
		case *http2.DataFrame:
			got += fmt.Sprint(" ", len(f.Data()), " ", f.StreamEnded())
		case *http2.MetaHeadersFrame:
			got += fmt.Sprint(" ", f.Fields[0].Name, " ", f.StreamEnded())
		case *http2.WindowUpdateFrame:
			got += fmt.Sprint(" ", f.Increment)
		case *http2.RSTStreamFrame:
			got += " " + f.ErrCode.String()
		case *http2.GoAwayFrame:
			got += fmt.Sprint(" ", f.LastStreamID, " ", f.ErrCode)
		}
		if got != want {
			p.t.Fatalf("got %s, want %s", got, want)
		}
	}
}

// sync returns once the server has taken all that was sent, and had nothing to say.
func (p *peer) sync() {
	p.t.Helper()
	_ = p.WritePing(false, [8]byte{})
	p.expect("PING 0")
}

func TestEndStreamIsOnTheLastFrame(t *testing.T) {
	p := connect(t)
	trailers := httphead.Fields{{Name: "x-long", Value: strings.Repeat("~", 3*frameSize)}}
	for i, c := range []struct {
		out    Output
		frames []string
	}{
		{Output{Head: ok, End: true}, []string{"HEADERS 1 :status true"}},
		{Output{Head: ok, Body: [2][]byte{[]byte("ab")}, End: true}, []string{"HEADERS 3 :status false", "DATA 3 2 true"}},
		{Output{Head: ok, Body: [2][]byte{nil, make([]byte, frameSize+1)}, End: true, Trailers: trailers},
			[]string{"HEADERS 5 :status false", "DATA 5 16384 false", "DATA 5 1 false", "HEADERS 5 x-long true"}},
		{Output{Head: ok}, []string{"HEADERS 7 :status false", "RST_STREAM 7 INTERNAL_ERROR"}},
	} {
		p.open(uint32(2*i+1), true)
		s := <-p.started
		if err := s.Send(&c.out, patience); err != nil {
			t.Fatal(err)
		}
		s.Release()
		p.expect(c.frames...)
	}
}

func TestResponsesKeepToBothWindows(t *testing.T) {
	p := connect(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 10})
	p.open(1, true)
	sent := make(chan error)
	go func() {
		sent <- (<-p.started).Send(&Output{Head: ok, Body: [2][]byte{make([]byte, defaultWindow+7)}, End: true}, patience)
	}()
	p.expect("HEADERS 1 :status false", "DATA 1 10 false")
	_ = p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 5})
	p.expect("SETTINGS 0")
	_ = p.WriteWindowUpdate(1, 6)
	p.expect("DATA 1 1 false")
	_ = p.WriteWindowUpdate(1, 1<<20)
	p.expect("DATA 1 16384 false", "DATA 1 16384 false", "DATA 1 16384 false", "DATA 1 16372 false")
	p.sync()
	_ = p.WriteWindowUpdate(0, 100)
	p.expect("DATA 1 7 true")
	if <-sent != nil {
		t.Fatal("the send failed")
	}
}

func TestBodiesKeepToTheirWindowAndLength(t *testing.T) {
	p := connect(t)
	p.open(1, false)
	for range 4 {
		_ = p.WriteData(1, false, make([]byte, frameSize))
	}
	p.expect("RST_STREAM 1 FLOW_CONTROL_ERROR")
	(<-p.started).Release()

	for i, c := range []struct {
		length string
		want   error
	}{{"3", io.EOF}, {"2", ErrBodyLength}, {"4", ErrBodyLength}} {
		id := uint32(3 + 2*i)
		p.open(id, false, "content-length", c.length)
		_ = p.WriteDataPadded(id, true, []byte("abc"), make([]byte, 9))
		p.sync()
		s := <-p.started
		if _, err := s.Read(make([]byte, 8), patience); !errors.Is(err, c.want) {
			t.Errorf("3 bytes of %s: %v", c.length, err)
		}
		_ = s.Send(&Output{Head: ok, End: true}, patience)
		s.Release()
		p.expect(fmt.Sprintf("HEADERS %d :status true", id))
	}
}

func TestAnEarlyResponseStopsTheBody(t *testing.T) {
	p := connect(t)
	p.open(1, false)
	s := <-p.started
	s.InterruptRead()
	if _, err := s.Read(make([]byte, 1), patience); !errors.Is(err, ErrInterrupted) {
		t.Fatal(err)
	}
	_ = s.Send(&Output{Head: ok, End: true}, patience)
	p.expect("HEADERS 1 :status true", "RST_STREAM 1 NO_ERROR")
	_ = p.WriteData(1, false, []byte("late"))
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: encode("x", "y"), EndStream: true, EndHeaders: true})
	p.sync()
}

type watcher chan struct{}

func (w watcher) ClientLeft() { close(w) }

func TestAResetStreamKeepsItsPlaceUntilReleased(t *testing.T) {
	p := connect(t)
	p.open(1, true)
	p.open(3, true)
	p.open(5, true)
	p.expect("RST_STREAM 5 REFUSED_STREAM")
	first, left := <-p.started, make(watcher)
	<-p.started
	first.Watch(left)
	_ = p.WriteRSTStream(1, http2.ErrCodeCancel)
	<-left
	p.open(7, true)
	p.sync()
	if len(p.started) > 0 {
		t.Fatal("a third stream is running")
	}
	first.Release()
	if s := <-p.started; s.id != 7 {
		t.Fatalf("stream %d started", s.id)
	}
}

func TestGoAwayTakesRequestsAlreadyOnTheirWay(t *testing.T) {
	p := connect(t)
	p.server.GoAway()
	p.server.timer.Stop() // so that only the ping can end the first step
	p.expect("GOAWAY 0 2147483647 NO_ERROR", "PING 0")
	p.open(1, true)
	_ = p.WritePing(true, partingPing)
	p.expect("GOAWAY 0 1 NO_ERROR")
	p.open(3, true)
	p.sync()
	_ = (<-p.started).Send(&Output{Head: ok, End: true}, patience)
	p.expect("HEADERS 1 :status true", "EOF")
	if <-p.served != nil || len(p.started) > 0 {
		t.Fatal("the connection did not end cleanly")
	}
}

func TestFaultsEndTheConnection(t *testing.T) {
	for name, c := range map[string]struct {
		send func(*peer)
		want string
	}{
		"even stream":    {func(p *peer) { p.open(2, true) }, "0 PROTOCOL_ERROR"},
		"earlier stream": {func(p *peer) { p.open(5, true); p.open(3, true) }, "5 PROTOCOL_ERROR"},
		"idle data":      {func(p *peer) { _ = p.WriteData(1, false, nil) }, "0 PROTOCOL_ERROR"},
		"idle reset":     {func(p *peer) { _ = p.WriteRSTStream(1, 0) }, "0 PROTOCOL_ERROR"},
		"large frame":    {func(p *peer) { _ = p.WriteData(1, false, make([]byte, frameSize+1)) }, "0 FRAME_SIZE_ERROR"},
		"large window":   {func(p *peer) { _ = p.WriteWindowUpdate(0, maxWindow) }, "0 FLOW_CONTROL_ERROR"},
		"endless head": {func(p *peer) {
			for err := p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1}); err == nil; {
				err = p.WriteContinuation(1, false, encode("a", "b"))
			}
		}, "0 PROTOCOL_ERROR"},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t)
			go c.send(p)
			p.expect("GOAWAY 0 "+c.want, "EOF")
		})
	}
}

// script is a client that has sent all it will, and takes nothing until the server stops reading.
type script struct {
	io.Reader
	unread chan struct{}
}

func (s script) Write(p []byte) (int, error) {
	<-s.unread
	return len(p), nil
}
func (script) InterruptRead() {}

// replay serves frames, answers each request with its body, and checks that nothing is left.
func replay(t *testing.T, frames io.Reader, unread chan struct{}) (c *Conn, wait func() error) {
	var running sync.WaitGroup
	c = New(script{io.MultiReader(strings.NewReader(http2.ClientPreface), frames), unread}, Options{
		MaxStreams: 4, MaxHeadSize: 1000, HeadTimeout: patience, IdleTimeout: patience,
		Start: func(s *Stream) {
			running.Go(func() {
				defer s.Release()
				body := make([]byte, 64)
				n, _ := s.Read(body, patience)
				_ = s.Send(&Output{Head: ok, Body: [2][]byte{body[:n]}, End: true}, patience)
			})
		},
	})
	return c, func() error {
		err := c.Serve()
		running.Wait()
		if c.running+c.answered+len(c.streams)+len(c.waiting)+len(c.blocked) != 0 {
			t.Errorf("left behind: %d running, %d answered, %v, %v, %v", c.running, c.answered, c.streams, c.waiting, c.blocked)
		}
		return err
	}
}

func replayAll(t *testing.T, frames []byte) error {
	reading := make(chan struct{})
	close(reading)
	_, wait := replay(t, bytes.NewReader(frames), reading)
	return wait()
}

func TestFloodsEndTheConnection(t *testing.T) {
	t.Parallel()
	var frame bytes.Buffer
	framer := http2.NewFramer(&frame, nil)
	_ = framer.WriteRawFrame(0x77, 0, 0, make([]byte, frameSize))
	if err := replayAll(t, bytes.Repeat(frame.Bytes(), 600)); !errors.Is(err, errFlood) {
		t.Errorf("useless frames: %v", err)
	}

	frame.Reset()
	_ = framer.WritePing(false, [8]byte{})
	unread := make(chan struct{})
	c, wait := replay(t, bytes.NewReader(bytes.Repeat(frame.Bytes(), maxAnswers/4)), unread)
	go func() {
		defer close(unread)
		for state := staying; state != ended; time.Sleep(time.Millisecond) {
			c.mu.Lock()
			state = c.state
			c.mu.Unlock()
		}
	}()
	if err := wait(); !errors.Is(err, errFlood) {
		t.Errorf("pings whose answers are not read: %v", err)
	}
}

func randomFrames(random *rand.Rand) []byte {
	var frames bytes.Buffer
	p, last := &peer{Framer: http2.NewFramer(&frames, nil)}, uint32(1)
	p.open(last, false)
	for range 40 {
		switch id, end := uint32(random.IntN(int(last)))|1, random.IntN(2) == 0; random.IntN(5) {
		case 0, 1:
			last += 2
			p.open(last, end, "content-length", fmt.Sprint(random.IntN(3)))
		case 2:
			_ = p.WriteData(id, end, make([]byte, random.IntN(3)))
		case 3:
			_ = p.WriteRSTStream(id, http2.ErrCodeCancel)
		default:
			_ = p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: random.Uint32N(2)})
			_ = p.WriteWindowUpdate(id, 1)
		}
	}
	return frames.Bytes()
}

func TestRandomStreamsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		frames := randomFrames(random)
		if err := replayAll(t, frames); !errors.Is(err, io.EOF) {
			t.Fatalf("%v from %x", err, frames)
		}
		frames[random.IntN(len(frames))] ^= 1 << random.IntN(8)
		_ = replayAll(t, frames)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(randomFrames(rand.New(rand.NewPCG(3, 4))))
	f.Fuzz(func(t *testing.T, frames []byte) { _ = replayAll(t, frames) })
}
