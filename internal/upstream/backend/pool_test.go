package backend

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"testing"
	"time"

	"gateway/internal/net/netio"
)

// connect returns a connection with the key's server name, and the server's end of it.
func connect(t *testing.T, name string) (*Conn, net.Conn) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	socket, err := netio.Dial(t.Context(), netio.Addr{IP: netip.MustParseAddrPort(l.Addr().String())}, netio.DialOptions{})
	server, acceptErr := l.Accept()
	if err := errors.Join(err, acceptErr, l.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = socket.Close(), server.Close() })
	return NewConn(socket, Key{ServerName: name}, time.Now()), server
}

func expectClosed(t *testing.T, server net.Conn) {
	t.Helper()
	_ = server.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(server); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
}

func TestNewestIsUsedAndOldestMakesRoom(t *testing.T) {
	t.Parallel()
	p := NewPool(3)
	var conns [4]*Conn
	var servers [4]net.Conn
	for i, name := range []string{"a", "a", "b", "a"} {
		conns[i], servers[i] = connect(t, name)
		p.Put(conns[i], 0)
	}
	expectClosed(t, servers[0])
	for _, want := range []*Conn{conns[3], conns[1], nil} {
		if got := p.Get(Key{ServerName: "a"}); got != want {
			t.Fatalf("got %p, want %p", got, want)
		}
	}
	if got := p.Snapshot(); got != (PoolInfo{Idle: 1, Capacity: 3, Hits: 2, Misses: 1}) {
		t.Errorf("%+v", got)
	}
	p.Close()
	p.Put(conns[1], 0)
	expectClosed(t, servers[2])
	expectClosed(t, servers[1])
}

func TestIdleConnectionsAreWatched(t *testing.T) {
	t.Parallel()
	p := NewPool(3)
	expiring, first := connect(t, "a")
	talking, second := connect(t, "a")
	p.Put(expiring, time.Millisecond)
	p.Put(talking, time.Hour)
	if _, err := second.Write([]byte("stray")); err != nil {
		t.Fatal(err)
	}
	expectClosed(t, first)
	expectClosed(t, second)
	if c := p.Get(Key{ServerName: "a"}); c != nil {
		t.Fatal("a closed connection was given out")
	}
}

func TestEmptyShelvesDoNotPileUp(t *testing.T) {
	t.Parallel()
	p := NewPool(1)
	held, _ := connect(t, "held")
	p.Put(held, 0)
	p.Get(held.Key)
	c, _ := connect(t, "")
	for i := range 10 * spareShelves {
		c = NewConn(c.Socket, Key{ServerName: strconv.Itoa(i)}, time.Now())
		p.Put(c, 0)
		p.Get(c.Key)
	}
	p.Put(held, 0)
	if len(p.shelves) > spareShelves+4 || p.Get(held.Key) != held {
		t.Fatalf("%d shelves, or a connection lost with its shelf", len(p.shelves))
	}
}
