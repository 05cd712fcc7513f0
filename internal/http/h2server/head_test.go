package h2server

import (
	"testing"
	"time"

	"golang.org/x/net/http2"
)

func TestALateHeadCostsOnlyItsStream(t *testing.T) {
	p := connect(t)
	p.open(1, true)
	<-p.started
	p.server.mu.Lock()
	p.server.options.HeadTimeout = time.Millisecond
	p.server.mu.Unlock()
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 3, BlockFragment: encode(":method", "GET"), EndStream: true})
	p.expect("RST_STREAM 3 PROTOCOL_ERROR")
	_ = p.WriteContinuation(3, true, encode(":scheme", "http", ":path", "/"))
	p.open(5, true)
	p.sync()
	if s := <-p.started; s.id != 5 {
		t.Errorf("stream %d was started", s.id)
	}
}

func TestWrongSettingsAreNotAcknowledged(t *testing.T) {
	p := connect(t)
	_ = p.WriteSettings(http2.Setting{ID: http2.SettingMaxFrameSize, Val: 1})
	p.expect("GOAWAY 0 0 PROTOCOL_ERROR")
}
