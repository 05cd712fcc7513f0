// Package soak keeps a gateway under mixed load while things around it break. It
// checks every answer against its request, and then that nothing was lost or leaked.
package soak

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

var (
	duration = flag.Duration("duration", 10*time.Second, "how long the load lasts, at least")
	reloads  = flag.Int("reloads", 15, "how many reloads are spread over it")
	kills    = flag.Int("kills", 3, "how many times the serving child is killed afterwards")
	timed    = flag.Bool("timed", false, "whether a gap in the heartbeat across a kill is a failure")
	pause    = flag.Duration("pause", 60*time.Millisecond, "the mean rest of each client between requests")
)

var (
	//go:embed testdata/nginx.conf
	config string
	//go:embed testdata/soak.lua
	script string
)

// soak is one run: the gateway, what surrounds it, and the record.
type soak struct {
	t        *testing.T
	gateway  *harness.Gateway
	dns      *dnstest.Server
	backends []*backend
	redis    *harness.Redis
	// life counts the Redis servers that have been started.
	life int
	// outages is odd while Redis or DNS is being disturbed.
	outages atomic.Int64
	// kills is odd from a kill of the child until all is well again.
	kills  atomic.Int64
	lastID atomic.Int64
	// killing is set once the kills may begin, and longestGap is the heartbeat's during them.
	killing    bool
	longestGap time.Duration

	mu sync.Mutex
	// answered has each request that was begun, and whether the gateway is known to have taken it.
	answered map[string]bool
	counts   map[string]int
	failures int
}

func TestSoak(t *testing.T) {
	s := start(t)
	cold := s.level()
	s.underLoad(func() { s.reloadEvenly(t.Context(), 2, time.Second) })
	before := s.restingLevel(cold)
	s.underLoad(s.disturb)
	after := s.returnTo(before)
	s.killing = true
	s.underLoad(s.killChildren)
	s.gateway.Stop()
	s.checkAccessLogs()

	var report strings.Builder
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Fprintf(&report, "%8d %s\n", s.counts[what], what)
	}
	t.Logf("%d requests, %d wrong\n%safter warm-up: %v\nat the end:    %v\nthe heartbeat's longest gap across the kills: %v",
		len(s.answered), s.failures, &report, before, after, s.longestGap.Round(time.Millisecond))
}

func start(t *testing.T) *soak {
	harness.NeedLoopback(t, "127.0.0.2")
	g := harness.New(t)
	s := &soak{t: t, gateway: g, dns: dnstest.Start(t), answered: map[string]bool{}, counts: map[string]int{}}
	for _, name := range []string{"first", "second", unsteady} {
		s.backends = append(s.backends, startBackend(t, name))
	}
	s.dns.Set("backend.test", "127.0.0.1")
	s.startRedis("127.0.0.1")
	g.Vars["dns"] = s.dns.Addr.String()
	g.Vars["checked_port"] = fmt.Sprint(s.backends[0].http.port())
	g.WriteCert("site", harness.NewCert(t, "site.test"))
	g.Write("lua/soak.lua", script)
	g.Start(config)
	t.Cleanup(s.checkErrorLogs)
	for _, b := range s.backends {
		s.awaitLookup(b.name)
		s.awaitLookup(b.name + grpcSuffix)
	}
	return s
}

// underLoad runs the clients for as long as during takes, and then closes their connections.
func (s *soak) underLoad(during func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	closeClients := s.startClients(ctx, &running)
	defer func() {
		stop()
		running.Wait()
		closeClients()
	}()
	during()
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *soak) fail(format string, args ...any) {
	const shown = 20
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures++
	if s.failures <= shown {
		s.t.Errorf(time.Now().Format(time.TimeOnly)+" "+format, args...)
	}
}

// rest sleeps, and reports whether ctx is still alive.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
