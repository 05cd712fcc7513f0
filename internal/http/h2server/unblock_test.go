package h2server

import "testing"

func TestOnlyStreamsWithRoomAreWoken(t *testing.T) {
	c := &Conn{sendWindow: 1500}
	var streams []*Stream
	for _, wanted := range []int64{1000, 1000, 1000, 0, 1} {
		s := &Stream{blocked: true, wanted: wanted, writable: make(chan struct{}, 1)}
		streams, c.blocked = append(streams, s), append(c.blocked, s)
	}
	c.unblock()
	for i, want := range []bool{true, true, false, true, false} {
		if woken := len(streams[i].writable) == 1; woken != want || streams[i].blocked == want {
			t.Errorf("stream %d: woken %v, want %v", i, woken, want)
		}
	}
}
