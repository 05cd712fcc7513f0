package h2client

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/internal/http/httphead"
)

// peer is the server's end of a connection made of two buffers.
type peer struct {
	*http2.Framer
	toClient, toServer bytes.Buffer
}

func begin(fields httphead.Fields) (*Client, *peer) {
	p := new(peer)
	p.Framer = http2.NewFramer(&p.toClient, &p.toServer)
	p.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	c := New(struct {
		io.Reader
		io.Writer
	}{&p.toClient, &p.toServer})
	c.Begin(fields, false, 4096)
	_ = c.Flush()
	p.toServer.Next(len(http2.ClientPreface))
	return c, p
}

// received sums up what the client has sent since the last call.
func (p *peer) received() (data int, fields []hpack.HeaderField, acks int) {
	for frame, err := p.ReadFrame(); err == nil; frame, err = p.ReadFrame() {
		switch frame := frame.(type) {
		case *http2.DataFrame:
			data += len(frame.Data())
		case *http2.MetaHeadersFrame:
			fields = frame.Fields
		case *http2.SettingsFrame, *http2.PingFrame:
			acks += int(frame.Header().Flags & http2.FlagPingAck)
		}
	}
	return data, fields, acks
}

func TestHeadLargerThanAFrame(t *testing.T) {
	long := strings.Repeat("~", 3*frameSize)
	_, p := begin(httphead.Fields{{Name: ":path", Value: "/"}, {Name: "x-long", Value: long}})
	if _, fields, _ := p.received(); len(fields) != 2 || fields[1].Value != long {
		t.Fatalf("%d fields arrived", len(fields))
	}
}

func TestWritesKeepToThePeersWindows(t *testing.T) {
	c, p := begin(nil)
	body := make([]byte, 2*defaultWindow)
	for _, step := range []struct {
		frame      func() error
		data, acks int
	}{
		{func() error { return p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 10}) }, 10, 1},
		{func() error { return p.WritePing(false, [8]byte{}) }, 0, 1},
		{func() error { return p.WriteWindowUpdate(1, 1<<20) }, defaultWindow - 10, 0},
		{func() error { return p.WriteWindowUpdate(0, 7) }, 7, 0},
	} {
		_ = step.frame()
		if _, err := c.Next(nil); err != nil {
			t.Fatal(err)
		}
		err := c.WriteData(body, true, time.Millisecond)
		if data, _, acks := p.received(); data != step.data || acks != step.acks || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("%d bytes and %d answers, %v; want %d and %d", data, acks, err, step.data, step.acks)
		}
	}
	time.AfterFunc(time.Millisecond, c.StopWriting)
	if err := c.WriteData(body, true, 0); !errors.Is(err, ErrStopped) || c.Reusable() {
		t.Fatalf("a stopped write gave %v", err)
	}
}

func TestPeersThatEndAStream(t *testing.T) {
	for want, send := range map[ProtocolError]func(*peer) error{
		{"upstream rejected request with error 7", true}:    func(p *peer) error { return p.WriteRSTStream(1, http2.ErrCodeRefusedStream) },
		{"upstream sent goaway with error 0", true}:         func(p *peer) error { return p.WriteGoAway(0, http2.ErrCodeNo, nil) },
		{"upstream sent frame for unknown stream 3", false}: func(p *peer) error { return p.WriteData(3, false, []byte("x")) },
		{"upstream sent too large http2 frame", false}:      func(p *peer) error { return p.WriteData(1, false, make([]byte, frameSize+1)) },
	} {
		c, p := begin(nil)
		_ = send(p)
		if _, err := c.Next(nil); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestGracefulGoAwayLetsTheStreamFinish(t *testing.T) {
	c, p := begin(nil)
	_, _, _ = c.WriteData(nil, true, 0), p.WriteData(1, true, []byte("x")), p.WritePing(false, [8]byte{})
	part, err := c.Next(nil)
	c.Settle()
	if err != nil || !part.End || !c.Reusable() {
		t.Fatalf("after a whole exchange and a ping: %+v, %v", part, err)
	}
	c.Begin(nil, true, 4096)
	_, _ = p.WriteGoAway(3, http2.ErrCodeNo, nil), p.WriteData(3, true, nil)
	_, first := c.Next(nil)
	if part, err := c.Next(nil); first != nil || err != nil || !part.End || c.Reusable() {
		t.Fatalf("after GOAWAY: %+v, %v, %v", part, first, err)
	}
}
