package netio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/net/nettest"
)

const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t testing.TB, network, address string) *Listener {
	source := must(net.Listen(network, address))
	l := must(NewListener(source.(syscall.Conn)))
	t.Cleanup(func() { _, _ = l.Close(), source.Close() })
	return l
}

func connect(t testing.TB, l *Listener) (client, server *Conn) {
	client = must(Dial(context.Background(), l.Local(), DialOptions{Timeout: patience}))
	server = must(l.AcceptConn())
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func pair(t testing.TB) (client, server *Conn) { return connect(t, listen(t, "tcp", "127.0.0.1:0")) }

func receiveFrom[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		panic(t.Name() + ": nothing arrived")
	}
}

func TestIsANetConn(t *testing.T) {
	t.Parallel()
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		l := listen(t, network, address)
		t.Run(network, func(t *testing.T) {
			// The suite reads from several goroutines at once, which Conn does not offer.
			nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
				a, b := connect(t, l)
				return &serialized{Conn: a}, &serialized{Conn: b}, func() { _, _ = a.Close(), b.Close() }, nil
			})
		})
	}
}

type serialized struct {
	*Conn
	reading, writing sync.Mutex
}

func (s *serialized) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	return s.Conn.Read(p)
}

func (s *serialized) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Conn.Write(p)
}

func TestWriteBuffersSurvivesShortWrites(t *testing.T) {
	t.Parallel()
	client, server := pair(t)
	random := rand.NewChaCha8([32]byte{1})
	var bufs [][]byte
	for i := range 100 {
		buf := make([]byte, i%3*int(random.Uint64()%200_000))
		must(random.Read(buf))
		bufs = append(bufs, buf)
	}
	want := bytes.Join(bufs, nil)
	go func() {
		if n, err := client.WriteBuffers(bufs...); n != len(want) || err != nil {
			t.Errorf("wrote %d of %d: %v", n, len(want), err)
		}
		_ = client.CloseWrite()
	}()
	if got := must(io.ReadAll(server)); !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes that differ from the %d sent", len(got), len(want))
	}
}

func TestEndOfStreamBehindAShortRead(t *testing.T) {
	t.Parallel()
	l := listen(t, "tcp", "127.0.0.1:0")
	for range 200 {
		client, server := connect(t, l)
		server.SetReadTimeout(patience)
		must(client.Write([]byte("last")))
		_ = client.Close()
		if got, err := io.ReadAll(server); string(got) != "last" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
		_ = server.Close()
	}
}

func TestTimeoutsAndInterruptsLoseNothing(t *testing.T) {
	t.Parallel()
	client, server := pair(t)
	buf := make([]byte, 8)
	server.SetReadTimeout(time.Hour)
	time.AfterFunc(5*time.Millisecond, server.Interrupt)
	if _, err := server.Read(buf); !errors.Is(err, ErrInterrupted) {
		t.Fatalf("interrupted read: %v", err)
	}
	server.ClearReadInterrupt()
	server.SetReadTimeout(5 * time.Millisecond) // sooner than the timer that is set
	if _, err := server.Read(buf); Errno(err) != syscall.ETIMEDOUT {
		t.Fatalf("read with a timeout: %v", err)
	}
	server.SetReadTimeout(patience)
	must(client.Write([]byte("kept")))
	if n := must(server.Read(buf)); string(buf[:n]) != "kept" {
		t.Fatalf("got %q", buf[:n])
	}
	client.SetWriteTimeout(5 * time.Millisecond)
	if _, err := client.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("write to a full socket: %v", err)
	}
}

func TestOldTimerDoesNotCutALaterWaitShort(t *testing.T) {
	t.Parallel()
	client, server := pair(t)
	server.Park(time.Millisecond, parkFunc(func(*Conn, Event) {}))
	server.Unpark()
	server.SetReadTimeout(patience)
	time.AfterFunc(30*time.Millisecond, func() { _ = client.Close() })
	if _, err := server.Read(make([]byte, 1)); err != io.EOF {
		t.Fatal(err)
	}
}

func TestPark(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		timeout time.Duration
		act     func(client, server *Conn)
		want    Event
	}{
		"bytes":     {0, func(client, _ *Conn) { must(client.Write([]byte("x"))) }, Readable},
		"hang-up":   {time.Hour, func(client, _ *Conn) { _ = client.Close() }, Readable},
		"timeout":   {time.Millisecond, func(_, _ *Conn) {}, TimedOut},
		"interrupt": {0, func(_, server *Conn) { server.Interrupt() }, Interrupted},
		"close":     {0, func(_, server *Conn) { _ = server.Close() }, Closed},
	} {
		client, server := pair(t)
		events := make(chan Event, 2)
		handler := parkFunc(func(_ *Conn, event Event) { events <- event })
		if !server.Park(0, handler) || !server.Unpark() || !server.Park(test.timeout, handler) {
			t.Fatalf("%s: an idle connection would not park", name)
		}
		test.act(client, server)
		if got := receiveFrom(t, events); got != test.want || server.Unpark() {
			t.Errorf("%s: event %d, want %d and no more", name, got, test.want)
		}
		if again := server.Park(0, handler); again != (test.want == TimedOut) {
			t.Errorf("%s: parking again gave %v", name, again)
		}
	}
}

func TestQuietAfterAReadThatFilledTheBuffer(t *testing.T) {
	t.Parallel()
	client, server := pair(t)
	must(client.Write([]byte("ab")))
	for _, want := range []bool{false, true} {
		must(server.Read(make([]byte, 1)))
		if server.Quiet() != want {
			t.Fatalf("Quiet is not %v", want)
		}
	}
}

func TestHangup(t *testing.T) {
	t.Parallel()
	client, server := pair(t)
	calls := make(chan bool, 2)
	server.OnHangup(func() { calls <- server.HungUp() })
	_ = client.Reset()
	if !receiveFrom(t, calls) {
		t.Fatal("called before HungUp")
	}
	if _, err := server.Read(make([]byte, 1)); Errno(err) != syscall.ECONNRESET {
		t.Fatalf("read after a reset: %v", err)
	}
	server.OnHangup(func() { calls <- true })
	if len(calls) != 1 {
		t.Fatal("a late watcher was not told")
	}
}

func TestDialErrorsKeepTheErrno(t *testing.T) {
	t.Parallel()
	missing := Addr{Path: filepath.Join(t.TempDir(), "none")}
	if _, err := Dial(t.Context(), missing, DialOptions{}); Errno(err) != syscall.ENOENT {
		t.Errorf("missing socket: %v", err)
	}
	client, _ := pair(t) // its port is taken, and not listening
	if _, err := Dial(t.Context(), client.Local(), DialOptions{}); Errno(err) != syscall.ECONNREFUSED {
		t.Errorf("closed port: %v", err)
	}
}

func TestListenerLeavesItsDuplicatesAlone(t *testing.T) {
	t.Parallel()
	source := must(net.Listen("tcp", "127.0.0.1:0")).(*net.TCPListener)
	defer func() { _ = source.Close() }()
	for range 3 { // the same descriptor number is likely to be used again
		l := must(NewListener(source))
		client, server := connect(t, l)
		if server.Remote() != client.Local().IP {
			t.Errorf("peer %v, want %v", server.Remote(), client.Local())
		}
		if must(server.Option(syscall.IPPROTO_TCP, syscall.TCP_NODELAY)) == 0 {
			t.Error("TCP_NODELAY is off")
		}
		time.AfterFunc(time.Millisecond, func() { _ = l.Close() })
		if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
			t.Fatal(err)
		}
	}
}

// Not parallel: the limit holds for the whole process.
func TestAcceptOutlastsRunningOutOfDescriptors(t *testing.T) {
	l := listen(t, "tcp", "127.0.0.1:0")
	client := must(Dial(t.Context(), l.Local(), DialOptions{}))
	defer func() { _ = client.Close() }()
	var limit syscall.Rlimit
	must(0, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}))
	var seen error
	l.OnError = func(err error) {
		seen = err
		must(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	}
	_ = must(l.AcceptConn()).Close()
	if Errno(seen) != syscall.EMFILE {
		t.Fatalf("reported %v", seen)
	}
}

func TestConnIsSmall(t *testing.T) {
	if size := unsafe.Sizeof(Conn{}); size > 192 {
		t.Fatalf("an idle connection takes %d bytes", size)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	client, server := pair(b)
	go func() { _, _ = io.Copy(server, server) }()
	client.SetReadTimeout(time.Minute)
	buf := make([]byte, 128)
	b.ReportAllocs()
	for b.Loop() {
		must(client.WriteBuffers(buf[:32], buf[32:64]))
		must(client.Read(buf))
	}
}

// parkFunc is a ParkHandler made of a function.
type parkFunc func(c *Conn, event Event)

func (f parkFunc) Unparked(c *Conn, event Event) { f(c, event) }
