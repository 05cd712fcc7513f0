package cosocket

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"gateway/internal/net/resolver"
	"gateway/internal/net/resolver/dnstest"
	"gateway/internal/net/resp"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
)

const name = "redis.test"

// A rig is a worker's view of a small network. Addresses from DNS are
// redirected to listeners on 127.0.0.1, so no other address need exist.
type rig struct {
	*testing.T
	Request
	dns      *dnstest.Server
	registry Registry
	elapsed  atomic.Int64
	routes   sync.Map
	logs     chan string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dns: dnstest.Start(t), logs: make(chan string, 100)}
	start := time.Now()
	env := &resolver.Env{
		HostsFile: "/dev/null", ResolvConf: "/dev/null",
		Now: func() time.Time { return start.Add(time.Duration(r.elapsed.Load())) },
		Redirect: func(addr netip.AddrPort) netip.AddrPort {
			if to, ok := r.routes.Load(addr.Addr().String()); ok {
				return to.(netip.AddrPort)
			}
			return netip.MustParseAddrPort("127.0.0.1:0") // nothing can listen there
		},
	}
	names, settings := env.Defaults(), Settings{Timeouts: Timeouts{time.Minute, time.Minute, time.Minute}, BufferSize: chunkSize, LogErrors: true}
	names.Resolver = env.Resolver(resolver.Config{Servers: []netip.AddrPort{r.dns.Addr}, Valid: 5 * time.Second, NoIPv6: true})
	r.Request = Request{Settings: &settings, Names: &names, Pools: r.registry.NewPools(), Host: name, Port: 6379}
	t.Cleanup(r.Pools.Close)
	r.dns.Set(name, "127.0.0.2")
	return r
}

func parallelRig(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func (r *rig) Wait(w Wait)                        { w.Call.Run() }
func (r *rig) Log(_ errlog.Level, message string) { r.logs <- message }
func (r *rig) Failed()                            {}
func (r *rig) Span() *tracing.Span                { return nil }
func (r *rig) Redis() *resp.Tally                 { return new(resp.Tally) }

func (r *rig) expire() { r.elapsed.Add(int64(6 * time.Second)) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Fatalf("got %q, want %q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting for", what)
		}
	}
}

func (r *rig) queries() int { return r.dns.Queries(name, dns.TypeA) }

func (r *rig) totals() (sum PoolInfo) {
	for _, p := range r.registry.Snapshot() {
		sum.Active, sum.Idle, sum.Waiting = sum.Active+p.Active, sum.Idle+p.Idle, sum.Waiting+p.Waiting
	}
	return sum
}

func (r *rig) listen(ip string, handle func(net.Conn)) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = l.Close() })
	r.routes.Store(ip, netip.MustParseAddrPort(l.Addr().String()))
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go func() {
				handle(c)
				_ = c.Close()
			}()
		}
	}()
}

// serve starts a server that answers "who" with its address and leaves on
// "quit" or "reset". It returns the number of its open connections.
func (r *rig) serve(ip string) *atomic.Int32 {
	open := new(atomic.Int32)
	r.listen(ip, func(c net.Conn) {
		open.Add(1)
		defer open.Add(-1)
		for lines := bufio.NewScanner(c); lines.Scan() && lines.Text() != "quit"; {
			if lines.Text() == "reset" {
				_ = c.(*net.TCPConn).SetLinger(0)
				return
			}
			_, _ = io.WriteString(c, ip+"\r\n")
		}
	})
	return open
}

// blackhole makes ip drop packets, by way of a listener whose queue is full.
// Accepting from it makes room.
func (r *rig) blackhole(ip string) net.Listener {
	if runtime.GOOS != "linux" {
		r.Skip("a full accept queue drops packets only on Linux")
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = l.Close() })
	raw, err := l.(*net.TCPListener).SyscallConn()
	r.must(err)
	r.must(raw.Control(func(fd uintptr) { r.must(syscall.Listen(int(fd), 0)) }))
	filler, err := net.Dial("tcp", l.Addr().String())
	r.must(err)
	r.Cleanup(func() { _ = filler.Close() })
	r.routes.Store(ip, netip.MustParseAddrPort(l.Addr().String()))
	return l
}

func (r *rig) connect() *Socket {
	r.Helper()
	s := new(Socket)
	r.must(s.Connect(r, &r.Request))
	r.Cleanup(s.Close)
	return s
}

// visit connects, asks who is there and keeps the connection. It returns the
// server's address and how often the connection was reused, or the error.
func (r *rig) visit() string {
	var s Socket
	if err := s.Connect(r, &r.Request); err != nil {
		return err.Error()
	}
	r.must(s.Send(r, []byte("who\n")))
	line, err := s.ReadLine(r)
	r.must(err)
	result := fmt.Sprint(string(line), " ", s.Reused())
	r.must(s.Keepalive(0, 10))
	return result
}

// follows expects visits to arrive at ip. The first may miss on a machine so
// busy that DNS takes longer than a connect with a pooled connection waits.
func (r *rig) follows(ip string) {
	r.Helper()
	r.eventually("a visit to "+ip, func() bool { return strings.HasPrefix(r.visit(), ip+" ") })
}
