package resolver

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// later lets the answer expire, and returns what a finished lookup leaves.
func (r *rig) later(name, want string) {
	r.Helper()
	r.advance(6 * time.Second)
	r.lookUp(name)
	r.settle(name)
	r.expect(name, want)
}

func TestFailedFamilyKeepsItsAddresses(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Valid: 5 * time.Second})
	v4 := netip.MustParseAddr("127.0.0.2")
	r.dns.Set("a.test", "127.0.0.2", "::1")
	r.expect("a.test", "127.0.0.2 ::1")
	r.dns.FailType("a.test", dns.TypeA, dns.RcodeServerFailure)
	r.later("a.test", "127.0.0.2 ::1")
	r.expectNotices("changed", 0)

	r.advance(time.Minute)
	r.later("a.test", "::1")
	if r.Cached("a.test").Excludes(v4) {
		t.Error("half an answer rules out the other family's connections")
	}
	r.dns.Set("a.test", "::1")
	r.dns.FailType("a.test", dns.TypeA, 0)
	r.later("a.test", "::1")
	if !r.Cached("a.test").Excludes(v4) {
		t.Error("a withdrawn address is not ruled out")
	}
}

func TestNoDataEndsAStaleAnswer(t *testing.T) {
	t.Parallel()
	for aaaa, want := range map[int]string{0: "(3: Host not found)", dns.RcodeServerFailure: "(2: Server failure)"} {
		r := newRig(t, Config{Valid: 5 * time.Second})
		r.dns.FailType("a.test", dns.TypeAAAA, aaaa)
		r.expect("a.test", "127.0.0.2")
		r.dns.Set("a.test")
		r.later("a.test", "a.test could not be resolved "+want)
	}
}

func TestNoDataForTheOtherFamilyLeavesAStaleAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Valid: 5 * time.Second})
	r.expect("a.test", "127.0.0.2")
	r.dns.FailType("a.test", dns.TypeA, dns.RcodeServerFailure)
	r.later("a.test", "127.0.0.2")
}

func searching(t *testing.T) *rig {
	r := usual(t)
	r.write(r.Env.ResolvConf, "search one.test two.test three.test\n")
	r.dns.Set("redis.two.test", "127.0.0.8")
	r.dns.Set("redis.three.test", "127.0.0.9")
	return r
}

func TestSearchSurvivesAFailedBareName(t *testing.T) {
	r := searching(t)
	r.write(r.Env.HostsFile, "127.0.0.7 db\n")
	r.dns.Fail("redis", dns.RcodeServerFailure)
	r.dns.Fail("db", dns.RcodeRefused)
	r.dns.Fail("nope", dns.RcodeServerFailure)
	r.expect("redis", "127.0.0.8")
	r.expect("db", "127.0.0.7")
	r.expect("nope", "nope could not be resolved (2: Server failure)")
}

func TestSearchSurvivesASilentBareName(t *testing.T) {
	r := searching(t)
	r.Timeout = 6 * time.Second
	r.dns.Ignore("redis")
	r.expect("redis", "127.0.0.8")
}

func TestNameKeepsToItsDomain(t *testing.T) {
	const missing = "redis could not be resolved (3: Host not found)"
	r := searching(t)
	r.expect("redis", "127.0.0.8")
	r.dns.Set("redis", "127.0.0.6")
	r.dns.Set("redis.one.test", "127.0.0.7")
	r.later("redis", "127.0.0.8")
	r.dns.Remove("redis.two.test")
	r.later("redis", missing)

	// A reload with other options has an empty cache.
	r.Resolver = r.Env.Resolver(Config{Servers: r.Resolver.cfg.Servers, Valid: time.Second})
	r.expect("redis", missing)
	r.dns.Set("redis.two.test", "127.0.0.5")
	r.expect("redis", "127.0.0.5")

	r.write(r.Env.ResolvConf, "search three.test\n")
	r.dns.Remove("redis")
	r.later("redis", "127.0.0.9")
}

func TestNameFoundAsWrittenIsNotSearchedFor(t *testing.T) {
	r := searching(t)
	r.dns.Set("redis", "127.0.0.6")
	r.expect("redis", "127.0.0.6")
	r.dns.Fail("redis", dns.RcodeServerFailure)
	r.later("redis", "127.0.0.6")
	r.dns.Fail("redis", dns.RcodeNameError)
	r.later("redis", "redis could not be resolved (3: Host not found)")
}

func TestFailingDomainIsNotPassedOverForANamesake(t *testing.T) {
	r := searching(t)
	r.dns.Fail("redis.two.test", dns.RcodeServerFailure)
	r.expect("redis", "redis could not be resolved (3: Host not found)")
	r.dns.Fail("redis.two.test", 0)
	r.later("redis", "127.0.0.8")
}

func TestNameFoundPastARefusedDomainStaysThere(t *testing.T) {
	r := searching(t)
	r.dns.Fail("redis.two.test", dns.RcodeRefused)
	r.expect("redis", "127.0.0.9")
	r.dns.Fail("redis.two.test", 0)
	r.later("redis", "127.0.0.9")
}

func TestWaitingQueriesShareSockets(t *testing.T) {
	r := usual(t)
	open := func() int {
		r.Env.sockets.mu.Lock()
		defer r.Env.sockets.mu.Unlock()
		return len(r.Env.sockets.open[r.dns.Addr])
	}
	r.dns.SetSilent(true)
	var wg sync.WaitGroup
	for i := range 3 * maxSockets {
		name, addr := fmt.Sprint("n", i, ".test"), fmt.Sprint("127.0.1.", i)
		r.dns.Set(name, addr)
		wg.Go(func() {
			if got := r.lookUp(name); got != addr {
				t.Errorf("%s: got %s", name, got)
			}
		})
		for r.dns.Queries(name, dns.TypeA) == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	if n := open(); n > maxSockets {
		t.Errorf("%d sockets", n)
	}
	r.dns.SetSilent(false)
	wg.Wait()
	for deadline := time.Now().Add(20 * time.Second); open() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("sockets stay open")
		}
	}
}

func TestNamesAtLoadSkipIPv6OnAHostWithoutIt(t *testing.T) {
	r := usual(t)
	r.Env.Servers = []netip.AddrPort{r.dns.Addr}
	r.write(r.Env.HostsFile, "127.0.0.1 both\n::1 both six\n")
	for own, want := range map[string]string{
		"127.0.0.1":                      "127.0.0.1",
		"127.0.0.1 ::1":                  "127.0.0.1 ::1",
		"127.0.0.1 ::1 10.0.0.2":         "127.0.0.1",
		"127.0.0.1 ::1 10.0.0.2 fe80::2": "127.0.0.1 ::1",
	} {
		r.Env.InterfaceAddrs = func() (addrs []net.Addr, _ error) {
			for text := range strings.FieldsSeq(own) {
				addrs = append(addrs, &net.IPNet{IP: net.ParseIP(text)})
			}
			return addrs, nil
		}
		for name, want := range map[string]string{"both": want, "six": "::1"} {
			if addrs, err := r.Env.LookupAtLoad(name); err != nil || formatAddrs(addrs) != want {
				t.Errorf("%s on a host with %s: %v %v", name, own, addrs, err)
			}
		}
	}
}
