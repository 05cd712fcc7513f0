package connpool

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

type named struct {
	Socket
	key string
}

// connect returns a connection with that key, and the server's end of it.
func connect(t *testing.T, name string) (*named, net.Conn) {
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
	return &named{Socket{Conn: socket}, name}, server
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
	p := New[string, *named](3, nil)
	var conns [4]*named
	var servers [4]net.Conn
	for i, name := range []string{"a", "a", "b", "a"} {
		conns[i], servers[i] = connect(t, name)
		p.Put(conns[i].key, conns[i], 0)
	}
	expectClosed(t, servers[0])
	for _, want := range []*named{conns[3], conns[1], nil} {
		if got := p.Get("a"); got != want {
			t.Fatalf("got %p, want %p", got, want)
		}
	}
	if got := p.Len(); got != 1 {
		t.Errorf("%d idle, want 1", got)
	}
	p.Close()
	p.Put(conns[1].key, conns[1], 0)
	expectClosed(t, servers[2])
	expectClosed(t, servers[1])
}

func TestIdleConnectionsAreWatched(t *testing.T) {
	t.Parallel()
	p := New[string, *named](3, nil)
	expiring, first := connect(t, "a")
	talking, second := connect(t, "a")
	p.Put(expiring.key, expiring, time.Millisecond)
	p.Put(talking.key, talking, time.Hour)
	if _, err := second.Write([]byte("stray")); err != nil {
		t.Fatal(err)
	}
	expectClosed(t, first)
	expectClosed(t, second)
	if c := p.Get("a"); c != nil {
		t.Fatal("a closed connection was given out")
	}
}

func TestEmptyStacksDoNotPileUp(t *testing.T) {
	t.Parallel()
	p := New[string, *named](1, nil)
	held, _ := connect(t, "held")
	p.Put(held.key, held, 0)
	p.Get(held.key)
	c, _ := connect(t, "")
	for i := range 10 * spareStacks {
		c = &named{Socket{Conn: c.Conn}, strconv.Itoa(i)}
		p.Put(c.key, c, 0)
		p.Get(c.key)
	}
	p.Put(held.key, held, 0)
	if len(p.stacks) > spareStacks+4 || p.Get(held.key) != held {
		t.Fatalf("%d stacks, or a connection lost with its stack", len(p.stacks))
	}
}
