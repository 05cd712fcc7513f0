package cosocket

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"gateway/internal/net/dial"
)

func TestPoolFollowsTheName(t *testing.T) {
	r := parallelRig(t)
	old := r.serve("127.0.0.2")
	r.serve("127.0.0.3")
	for _, s := range []*Socket{r.connect(), r.connect(), r.connect()} {
		r.must(s.Keepalive(0, 10))
	}
	r.dns.Set(name, "127.0.0.3")
	r.equal(r.visit(), "127.0.0.2 1") // nothing is refreshed early
	r.expire()
	r.eventually("the new answer", func() bool {
		answer, err := r.Names.Lookup(t.Context(), name)
		return err == nil && answer.Addrs[0].String() == "127.0.0.3"
	})
	r.equal(r.visit(), "127.0.0.3 0")
	r.eventually("the old connections to close", func() bool { return old.Load() == 0 })
	r.equal(r.totals(), PoolInfo{Idle: 1})
}

func TestConnectionInUseDuringAMoveIsNotReused(t *testing.T) {
	r := parallelRig(t)
	r.serve("127.0.0.2")
	r.serve("127.0.0.3")
	slow := r.connect()
	r.dns.Set(name, "127.0.0.3")
	r.expire()
	r.follows("127.0.0.3")
	r.equal(r.visit(), "127.0.0.3 1")
	r.must(slow.Keepalive(0, 10))
	r.equal(r.visit(), "127.0.0.3 2")
}

func TestAddressThatStaysKeepsItsConnections(t *testing.T) {
	r := parallelRig(t)
	r.serve("127.0.0.2")
	r.equal(r.visit(), "127.0.0.2 0")
	r.dns.Set(name, "127.0.0.2", "127.0.0.3")
	r.expire()
	r.equal(r.visit(), "127.0.0.2 1")
}

func TestFollowOffIsNginx(t *testing.T) {
	r := parallelRig(t)
	r.Names.Follow = false
	r.equal(r.visit(), "connection refused")
	r.equal(<-r.logs, "connect() failed (111: Connection refused)")
	r.serve("127.0.0.2")
	r.equal(r.visit(), "127.0.0.2 0")
	r.dns.Set(name, "127.0.0.3")
	r.expire()
	r.equal(r.visit(), "127.0.0.2 1")
	r.equal(r.queries(), 1)
}

func TestLookupFailureKeepsPooledConnections(t *testing.T) {
	r := parallelRig(t)
	r.Names.Stale, r.Names.Timeout = 0, time.Hour
	r.serve("127.0.0.2")
	r.equal(r.visit(), "127.0.0.2 0")
	r.expire()
	for i, spoil := range []func(){
		func() { r.dns.Remove(name) },
		func() { r.dns.Fail(".", dns.RcodeServerFailure) },
		func() { r.dns.SetSilent(true) },
		func() { r.Names.Resolver = nil },
	} {
		spoil()
		r.equal(r.visit(), fmt.Sprint("127.0.0.2 ", i+1))
	}
}

func TestSharedPoolIsNotJudgedByAnotherName(t *testing.T) {
	r := parallelRig(t)
	r.Pool, r.NamedPool = "user:secret", true
	r.serve("127.0.0.2")
	r.equal(r.visit(), "127.0.0.2 0")
	r.Host = "other.test"
	r.dns.Set(r.Host, "127.0.0.3")
	r.equal(r.visit(), "127.0.0.2 1")
	r.equal(r.registry.Snapshot()[0].Target, name+":6379")
}

func TestFailedConnectAsksAgain(t *testing.T) {
	r := parallelRig(t)
	r.serve("127.0.0.3")
	for range 5 {
		r.equal(r.visit(), "connection refused")
	}
	r.equal(r.queries(), 2)
	r.dns.Set(name, "127.0.0.3")
	r.elapsed.Add(int64(time.Second))
	r.equal(r.visit(), "127.0.0.3 0")
}

func TestSilentAddressAsksAgainWithinTheTimeout(t *testing.T) {
	r := parallelRig(t)
	r.blackhole("127.0.0.2")
	r.serve("127.0.0.3")
	_, err := r.Names.Lookup(t.Context(), name)
	r.must(err)
	r.dns.Set(name, "127.0.0.3")
	r.equal(r.visit(), "127.0.0.3 0")
}

func TestConnectTimeout(t *testing.T) {
	r := parallelRig(t)
	r.blackhole("127.0.0.2")
	r.Settings.Connect = 50 * time.Millisecond
	r.equal(r.visit(), "timeout")
	r.equal(<-r.logs, "lua tcp socket connect timed out, when connecting to 127.0.0.2:6379")
}

func TestDeadAddressesArePassedOver(t *testing.T) {
	r := parallelRig(t)
	r.blackhole("127.0.0.2")
	r.serve("127.0.0.3")
	r.dns.Set(name, "127.0.0.2", "127.0.0.3", "127.0.0.4")
	for range 8 {
		r.equal(r.connect().conn.peer.Addr, "127.0.0.3:6379")
	}
}

func TestNextAddressStartsWithoutGivingUpTheFirst(t *testing.T) {
	r := parallelRig(t)
	slow, dead := r.blackhole("slow"), r.blackhole("dead")
	r.dns.Set(name, "127.0.0.2", "127.0.0.3")
	var first netip.AddrPort
	start := time.Now()
	r.Names.Env.Redirect = func(addr netip.AddrPort) netip.AddrPort {
		if !first.IsValid() {
			first = addr
			return netip.MustParseAddrPort(slow.Addr().String())
		}
		r.equal(time.Since(start) >= dial.Stagger, true)
		filler, err := slow.Accept() // lets the first attempt's next packet through
		r.must(err)
		r.must(filler.Close())
		return netip.MustParseAddrPort(dead.Addr().String())
	}
	s := r.connect()
	r.equal(s.conn.peer.Addr, first)
}

func TestTimeoutOrResetMakesTheNextConnectAsk(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{"": "timeout", "reset\n": "connection reset by peer"} {
		r := newRig(t)
		r.serve("127.0.0.2")
		r.serve("127.0.0.3")
		s := r.connect()
		r.equal(r.visit(), "127.0.0.2 0")
		r.dns.Set(name, "127.0.0.3")
		if command == "" {
			s.Timeouts.Read = time.Millisecond
		}
		r.must(s.Send(r, []byte(command)))
		_, err := s.ReadLine(r)
		r.equal(err, want)
		r.follows("127.0.0.3")
	}
}

func TestWaitForANameAndThenItsServer(t *testing.T) {
	r := parallelRig(t)
	r.dns.Remove(name)
	r.equal(r.visit(), name+" could not be resolved (3: Host not found)")
	r.Names.Wait = time.Minute
	result := make(chan string)
	go func() { result <- r.visit() }()
	r.eventually("retries", func() bool { return r.queries() > 2 })
	before := r.queries()
	r.dns.Set(name, "127.0.0.2")
	r.eventually("a refusal", func() bool { return r.queries() > before+1 })
	r.serve("127.0.0.2")
	r.equal(<-result, "127.0.0.2 0")
}

func TestWaitHasLimits(t *testing.T) {
	r := parallelRig(t)
	r.Names.Wait = 50 * time.Millisecond
	r.equal(r.visit(), "connection refused")
	r.dns.Remove(name)
	r.expire()
	r.Names.Stale, r.Names.Wait, r.Settings.Connect = 0, time.Hour, 50*time.Millisecond
	r.equal(strings.Contains(r.visit(), "Host not found"), true)
	r.dns.Fail(".", dns.RcodeRefused)
	r.Settings.Connect = time.Hour
	r.equal(strings.Contains(r.visit(), "Operation refused"), true)
}

func TestIdleConnectionsLeaveThePool(t *testing.T) {
	r := parallelRig(t)
	open := r.serve("127.0.0.2")
	for _, s := range []*Socket{r.connect(), r.connect(), r.connect()} {
		r.must(s.Keepalive(0, 2))
	}
	r.equal(r.totals(), PoolInfo{Idle: 2})
	expiring, leaving := r.connect(), r.connect()
	raw := leaving.conn
	r.must(expiring.Keepalive(time.Millisecond, 2))
	r.must(leaving.Keepalive(0, 2))
	_, err := raw.Write([]byte("quit\n"))
	r.must(err)
	r.eventually("an empty pool", func() bool { return len(r.registry.Snapshot()) == 0 && open.Load() == 0 })
}

func TestBacklog(t *testing.T) {
	r := parallelRig(t)
	r.serve("127.0.0.2")
	r.PoolSize, r.Backlog, r.Queue = 1, 2, true
	first := r.connect()
	hasty := Socket{Timeouts: Timeouts{Connect: time.Millisecond}}
	r.equal(hasty.Connect(r, &r.Request), "timeout")
	served := make(chan *Socket)
	for i := range 2 {
		go func() { served <- r.connect() }()
		r.eventually("a queue", func() bool { return r.totals().Waiting == i+1 })
	}
	r.equal(r.visit(), "too many waiting connect operations")
	r.must(first.Keepalive(0, 1))
	second := <-served
	r.equal(second.Reused(), 1)
	r.equal(r.totals(), PoolInfo{Active: 1, Waiting: 1})
	second.Close()
	third := <-served
	r.equal(third.Reused(), 0)
	third.Close()
	r.equal(len(r.registry.Snapshot()), 0)
}

func TestPooledRoundTripDoesNotAllocate(t *testing.T) {
	r := newRig(t)
	r.serve("127.0.0.2")
	r.equal(r.visit(), "127.0.0.2 0")
	var s Socket
	r.equal(testing.AllocsPerRun(100, func() {
		if s.Connect(r, &r.Request) != nil || s.Keepalive(time.Minute, 10) != nil {
			t.Fail()
		}
	}), 0)
}
