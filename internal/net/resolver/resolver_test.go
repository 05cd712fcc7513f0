package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"gateway/internal/net/resolver/dnstest"
)

// A rig is a resolver with a server, a clock and system files of its own.
type rig struct {
	*testing.T
	Settings
	dns     *dnstest.Server
	elapsed atomic.Int64
	mu      sync.Mutex
	notices []string
}

func newRig(t *testing.T, cfg Config) *rig {
	r := &rig{T: t, dns: dnstest.Start(t)}
	dir := t.TempDir()
	env := &Env{HostsFile: filepath.Join(dir, "hosts"), ResolvConf: filepath.Join(dir, "resolv.conf")}
	env.Now = func() time.Time { return time.Unix(1000, 300e6).Add(time.Duration(r.elapsed.Load())) }
	env.SetLog(func(message string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, message)
	})
	r.Settings = env.Defaults()
	cfg.Servers = append(cfg.Servers, r.dns.Addr)
	r.Resolver = env.Resolver(cfg)
	r.dns.Set("a.test", "127.0.0.2")
	return r
}

func usual(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, Config{Valid: 5 * time.Second, NoIPv6: true})
}

func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
}

// settle waits for queries that outlived a brief wait, as they may on a busy machine.
func (r *rig) settle(name string) bool {
	e := r.Resolver.find(r.key(name))
	if e == nil {
		return false
	}
	r.Resolver.mu.Lock()
	f := e.flight
	r.Resolver.mu.Unlock()
	if f != nil {
		<-f.done
	}
	return f != nil
}

func (r *rig) lookUp(name string) string {
	a, err := r.Lookup(r.Context(), name)
	if err != nil {
		return err.Error()
	}
	return formatAddrs(a.Addrs)
}

func (r *rig) expect(name, want string) {
	r.Helper()
	got := r.lookUp(name)
	if got != want && r.settle(name) {
		got = r.lookUp(name)
	}
	if got != want {
		r.Fatalf("%s: got %q, want %q", name, got, want)
	}
}

func (r *rig) expectQueries(name string, want int) {
	r.Helper()
	if got := r.dns.Queries(name, dns.TypeA); got != want {
		r.Fatalf("%d queries for %s, want %d", got, name, want)
	}
}

func (r *rig) expectNotices(part string, want int) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Count(strings.Join(r.notices, "\n"), part); got != want {
		r.Fatalf("%d notices with %q, want %d: %q", got, part, want, r.notices)
	}
}

func TestAnswerExpiresOnAWholeSecond(t *testing.T) {
	r := usual(t)
	r.expect("a.test", "127.0.0.2")
	r.dns.Set("a.test", "127.0.0.3")
	r.advance(5699 * time.Millisecond)
	r.expect("A.Test", "127.0.0.2")
	r.expectQueries("a.test", 1)
	r.advance(time.Millisecond)
	r.expect("a.test", "127.0.0.3")
	r.expectNotices(`the addresses of "a.test" changed from 127.0.0.2 to 127.0.0.3`, 1)
	if names := r.Env.Names(); len(names) != 1 || names[0].Changes != 1 || r.Env.Counters().Changes != 1 {
		t.Errorf("snapshot: %+v", names)
	}
}

func TestTTLAppliesWithoutValid(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	r.dns.SetTTL(20)
	r.expect("a.test", "127.0.0.2")
	r.advance(20 * time.Second)
	if r.Cached("a.test") == nil {
		t.Error("expired early")
	}
	r.advance(time.Second)
	if r.Cached("a.test") != nil {
		t.Error("outlived its TTL")
	}
}

func TestReorderedAnswerIsNoChange(t *testing.T) {
	r := usual(t)
	r.dns.Set("a.test", "127.0.0.3", "127.0.0.2")
	r.expect("a.test", "127.0.0.2 127.0.0.3")
	r.dns.Set("a.test", "127.0.0.2", "127.0.0.3")
	r.advance(6 * time.Second)
	r.expect("a.test", "127.0.0.2 127.0.0.3")
	r.expectNotices("changed", 0)
}

func TestCachedLookupDoesNotAllocate(t *testing.T) {
	r := newRig(t, Config{})
	r.expect("a.test", "127.0.0.2")
	if n := testing.AllocsPerRun(100, func() { _, _ = r.Lookup(context.Background(), "A.test") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestFailuresHaveNginxTextsAndAreNotCached(t *testing.T) {
	r := usual(t)
	r.expect("New.test", "New.test could not be resolved (3: Host not found)")
	r.expect("bad..name", "bad..name could not be resolved (3: Host not found)")
	r.dns.Set("new.test", "127.0.0.9")
	r.dns.Fail(".", dns.RcodeServerFailure)
	r.expect("new.test", "new.test could not be resolved (2: Server failure)")
	r.dns.Fail(".", dns.RcodeRefused)
	r.expect("new.test.", "new.test. could not be resolved (5: Operation refused)")
	r.dns.Fail(".", 0)
	r.expect("new.test", "127.0.0.9")
	r.dns.SetSilent(true)
	r.Timeout = 20 * time.Millisecond
	r.expect("a.test", "a.test could not be resolved (110: Operation timed out)")
	r.Resolver = nil
	if got := r.lookUp("a.test"); got != `no resolver defined to resolve "a.test"` {
		t.Error(got)
	}
}

func TestConcurrentLookupsShareAQuery(t *testing.T) {
	r := usual(t)
	r.dns.SetDelay(300 * time.Millisecond)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { r.lookUp("a.test") })
	}
	wg.Wait()
	r.expectQueries("a.test", 1)
}

func TestFamilies(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]Config{"127.0.0.2 ::1": {}, "127.0.0.2": {NoIPv6: true}, "::1": {NoIPv4: true}} {
		r := newRig(t, cfg)
		r.dns.Set("a.test", "::1", "127.0.0.2")
		r.expect("a.test", want)
		if cfg.NoIPv6 && r.dns.Queries("a.test", dns.TypeAAAA) > 0 {
			t.Error("asked for AAAA")
		}
	}
}

func TestAliases(t *testing.T) {
	r := usual(t)
	r.dns.Alias("c.test", "b.test")
	r.dns.Alias("b.test", "a.test")
	r.expect("c.test", "127.0.0.2")
	r.dns.Alias("loop.test", "loop.test")
	r.expect("loop.test", "loop.test could not be resolved (3: Host not found)")
}

func TestTruncatedAnswerIsFetchedOverTCP(t *testing.T) {
	r := usual(t)
	var addrs []string
	for i := range 100 {
		addrs = append(addrs, fmt.Sprint("127.0.1.", i))
	}
	r.dns.Set("big.test", addrs...)
	r.expect("big.test", strings.Join(addrs, " "))
}

func TestBadServersArePassedOver(t *testing.T) {
	t.Parallel()
	failing, silent := dnstest.Start(t), dnstest.Start(t)
	failing.Fail(".", dns.RcodeServerFailure)
	silent.SetSilent(true)
	r := newRig(t, Config{Servers: []netip.AddrPort{silent.Addr, failing.Addr}, NoIPv6: true})
	for _, name := range []string{"x.test", "y.test", "z.test"} { // each starts at another server
		r.dns.Set(name, "127.0.0.2")
		r.expect(name, "127.0.0.2")
	}
}

func TestRepliesToOtherQueriesAreIgnored(t *testing.T) {
	t.Parallel()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	go func() {
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			_, _ = w.Write([]byte("junk"))
			for i, spoil := range []func(*dns.Msg){func(m *dns.Msg) { m.Id++ }, func(m *dns.Msg) { m.Question[0].Name = "b.test." }, func(*dns.Msg) {}} {
				reply := new(dns.Msg).SetReply(query)
				record, _ := dns.NewRR(fmt.Sprint("a.test. 5 A 127.0.0.", i))
				reply.Answer = []dns.RR{record}
				spoil(reply)
				_ = w.WriteMsg(reply)
			}
		}))
	}()
	r := newRig(t, Config{})
	r.Resolver = r.Env.Resolver(Config{Servers: []netip.AddrPort{netip.MustParseAddrPort(socket.LocalAddr().String())}, NoIPv6: true})
	r.expect("a.test", "127.0.0.2")
}

func TestSearch(t *testing.T) {
	r := usual(t)
	r.write(r.Env.HostsFile, "127.0.0.7 other Db a.test # redis\n::1 db\n")
	r.write(r.Env.ResolvConf, "search one.test two.test\noptions ndots:2\n")
	for _, name := range []string{"redis.two.test", "db.one.test", "x.y.two.test", "x.y.z.two.test"} {
		r.dns.Set(name, "127.0.0.8")
	}
	r.expect("a.test", "127.0.0.2") // DNS comes before the hosts file
	r.expect("db", "127.0.0.7")     // which comes before the domains
	r.expect("redis", "127.0.0.8")
	r.expect("x.y", "127.0.0.8")
	r.expect("x.y.z", "x.y.z could not be resolved (3: Host not found)")
	r.expect("redis.", "redis. could not be resolved (3: Host not found)")
	r.expect("db.", "db. could not be resolved (3: Host not found)")
	r.expect("Nope", "Nope could not be resolved (3: Host not found)")
	r.Search = false
	r.expect("redis", "redis could not be resolved (3: Host not found)")
	r.expect("db", "db could not be resolved (3: Host not found)")
}

func TestFailingDomainDoesNotLeadToANamesake(t *testing.T) {
	r := usual(t)
	r.write(r.Env.ResolvConf, "search one.test two.test\n")
	r.dns.Set("redis.one.test", "127.0.0.8")
	r.dns.Set("redis.two.test", "127.0.0.9")
	r.expect("redis", "127.0.0.8")
	r.dns.Fail("redis.one.test", dns.RcodeServerFailure)
	r.advance(6 * time.Second)
	r.expect("redis", "127.0.0.8")
	r.expectQueries("redis.two.test", 0)
}

func TestStaleAnswer(t *testing.T) {
	r := usual(t)
	r.expect("a.test", "127.0.0.2")
	r.dns.Fail(".", dns.RcodeServerFailure)
	r.advance(6 * time.Second)
	r.expect("a.test", "127.0.0.2")
	r.advance(59 * time.Second)
	r.expect("a.test", "127.0.0.2")
	r.expectNotices(`resolver: using the stale answer for "a.test", 127.0.0.2`, 1)
	if names := r.Env.Names(); !names[0].Stale || names[0].Age != 65*time.Second || r.Env.Counters().Stale != 2 {
		t.Errorf("snapshot: %+v", names)
	}
	r.advance(time.Second)
	r.expect("a.test", "a.test could not be resolved (2: Server failure)")
	r.expect("a.test", "a.test could not be resolved (2: Server failure)")
	r.expectNotices("no longer using", 1)
}

func TestStaleAnswerEndsWhenDNSReturns(t *testing.T) {
	r := usual(t)
	r.expect("a.test", "127.0.0.2")
	r.dns.Fail(".", dns.RcodeServerFailure)
	r.advance(6 * time.Second)
	r.expect("a.test", "127.0.0.2")
	r.settle("a.test")
	r.dns.Fail(".", 0)
	r.expect("a.test", "127.0.0.2")
	r.settle("a.test")
	r.expectNotices("DNS answers again", 1)
}

func TestStaleOff(t *testing.T) {
	r := usual(t)
	r.Stale = 0
	r.expect("a.test", "127.0.0.2")
	r.dns.Fail(".", dns.RcodeServerFailure)
	r.advance(6 * time.Second)
	r.expect("a.test", "a.test could not be resolved (2: Server failure)")
}

// With a timeout of an hour, these return only if the wait is cut short.
func TestSilentServerHoldsUpOnlyThoseWithNothing(t *testing.T) {
	r := usual(t)
	r.Timeout = time.Hour
	r.expect("a.test", "127.0.0.2")
	r.dns.SetSilent(true)
	r.advance(6 * time.Second)
	r.expect("a.test", "127.0.0.2")
	if _, err := r.LookupBriefly(t.Context(), "b.test"); err == nil {
		t.Error("b.test resolved")
	}
	r.dns.Set("b.test", "127.0.0.3")
	r.dns.SetSilent(false)
	r.expect("b.test", "127.0.0.3") // the query is sent again
}

func TestRecheckAsksOnceASecond(t *testing.T) {
	r := usual(t)
	r.expect("a.test", "127.0.0.2")
	old := r.Cached("a.test")
	r.Recheck(t.Context(), old)
	r.dns.Set("a.test", "127.0.0.3")
	r.advance(999 * time.Millisecond)
	r.Recheck(t.Context(), old)
	r.expectQueries("a.test", 2)
	r.advance(time.Millisecond)
	if got := formatAddrs(r.Recheck(t.Context(), old).Addrs); got != "127.0.0.3" {
		t.Error(got)
	}
}

func TestInvalidate(t *testing.T) {
	r := usual(t)
	r.expect("a.test", "127.0.0.2")
	r.dns.Set("a.test", "127.0.0.3")
	r.Cached("a.test").Invalidate()
	r.Follow = false
	r.expect("a.test", "127.0.0.2")
	r.Follow = true
	r.expect("a.test", "127.0.0.3")
	r.expect("a.test", "127.0.0.3")
	r.expectQueries("a.test", 2)

	// An early look must not cost an answer that nginx would still have.
	r.Cached("a.test").Invalidate()
	r.dns.Remove("a.test")
	r.expect("a.test", "127.0.0.3")
}

func TestReloadAsksAgainButKeepsTheLastAnswer(t *testing.T) {
	r := usual(t)
	r.expect("a.test", "127.0.0.2")
	r.dns.Fail(".", dns.RcodeServerFailure)
	r.Resolver = r.Env.Resolver(r.Resolver.cfg)
	r.expect("a.test", "127.0.0.2")
	r.settle("a.test")
	r.expectQueries("a.test", 2)
}

func TestSubstitutedServersAndFallback(t *testing.T) {
	r := usual(t)
	r.write(r.Env.HostsFile, "127.0.0.7 db\n")
	r.Env.Servers, r.Env.Fallback = []netip.AddrPort{r.dns.Addr}, true
	r.Settings = r.Env.Defaults()
	r.expect("a.test", "127.0.0.2")
	r.expect("db", "127.0.0.7")
	r.expectQueries("db", 0)
	if addrs, err := r.Env.LookupAtLoad("a.test"); err != nil || formatAddrs(addrs) != "127.0.0.2" {
		t.Error(addrs, err)
	}
}

func TestOldNamesAreForgotten(t *testing.T) {
	r := usual(t)
	for i := range 200 {
		name := fmt.Sprint("n", i, ".test")
		r.dns.Set(name, "127.0.0.2")
		r.expect(name, "127.0.0.2")
		r.lookUp("missing." + name)
		r.advance(time.Hour)
	}
	if n := len(r.Resolver.searched); n > 64 {
		t.Errorf("%d names are kept", n)
	}
}
