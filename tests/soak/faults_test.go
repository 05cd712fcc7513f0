package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/miekg/dns"

	"gateway/tests/harness"
)

// disturb brings on every fault, over and over, until the reloads are done.
func (s *soak) disturb() {
	ctx, stop := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		defer stop()
		s.reloadEvenly(ctx, *reloads, *duration)
	})
	running.Go(func() {
		for rest(ctx, rand.N(time.Second)) {
			b := s.backends[len(s.backends)-1]
			pick(b.http, b.grpc).resetAll()
			s.count("fault: a backend's connections reset")
		}
	})
	running.Go(func() {
		for n := 0; rest(ctx, rand.N(2*time.Second)); n++ {
			s.rotateLogs(n)
		}
	})

	// An outage outlasts a DNS answer, except in a short run, which has to fit them all in.
	length := min(*duration/20, 2500*time.Millisecond)
	for round := 0; round == 0 || ctx.Err() == nil; round++ {
		for name, fault := range s.outageKinds() {
			if !rest(ctx, rand.N(2*length)) && round > 0 {
				return
			}
			s.outages.Add(1)
			fault(func() { time.Sleep(length) })
			s.awaitRecovery()
			s.outages.Add(1)
			s.count("fault: " + name)
		}
	}
}

func (s *soak) outageKinds() map[string]func(last func()) {
	return map[string]func(func()){
		"Redis killed": func(last func()) {
			s.redis.Kill()
			last()
			s.startRedis(s.redis.IP)
		},
		"Redis frozen": func(last func()) {
			s.redis.Signal(syscall.SIGSTOP)
			last()
			s.redis.Signal(syscall.SIGCONT)
		},
		// The old server stays, silent, as a machine that has gone would.
		"Redis moved": func(func()) {
			old := s.redis
			old.Signal(syscall.SIGSTOP)
			s.startRedis(map[string]string{"127.0.0.1": "127.0.0.2", "127.0.0.2": "127.0.0.1"}[old.IP])
			s.awaitRecovery()
			old.Kill()
		},
		"DNS silent": func(last func()) {
			s.dns.SetSilent(true)
			last()
			s.dns.SetSilent(false)
		},
		"DNS failing": func(last func()) {
			s.dns.Fail(".", pick(dns.RcodeServerFailure, dns.RcodeNameError))
			last()
			s.dns.Fail(".", 0)
		},
	}
}

func (s *soak) startRedis(ip string) {
	s.life++
	s.redis = harness.StartRedisAt(s.t, ip, s.gateway.Port("port_redis"))
	rows := []any{"life", s.life}
	for _, b := range s.backends {
		rows = append(rows, "route:"+b.name, b.http.port(), "route:"+b.name+grpcSuffix, b.grpc.port())
	}
	if err := s.redis.Client.MSet(s.t.Context(), rows...).Err(); err != nil {
		s.t.Fatal(err)
	}
	s.dns.Set("redis.test", ip)
}

// awaitLookup waits until the present Redis gives a tenant's route.
func (s *soak) awaitLookup(tenant string) {
	harness.Eventually(s.t, "a route from the present Redis", func() bool {
		reply := s.gateway.Get("/probe", "X-Id: probe", "X-Tenant: "+tenant, "Connection: close")
		return reply.Header.Get("X-Lookup") == fmt.Sprint("life ", s.life)
	})
}

// awaitRecovery waits until requests and timers have both found Redis, and names resolve.
func (s *soak) awaitRecovery() {
	s.awaitLookup(s.backends[0].name)
	beats := func() string { return s.redis.Client.Get(s.t.Context(), "beats").Val() }
	before := beats()
	harness.Eventually(s.t, "a heartbeat", func() bool { return beats() != before })
	harness.Eventually(s.t, "a backend by its name", func() bool {
		return s.gateway.Get("/named", "X-Id: probe", "X-Tenant: "+s.backends[0].name, "Connection: close").Status == 200
	})
}

// reloadEvenly puts a reload that fails before every fifth.
func (s *soak) reloadEvenly(ctx context.Context, count int, over time.Duration) {
	start := time.Now()
	for i := 1; i <= count && rest(ctx, time.Until(start.Add(over*time.Duration(i)/time.Duration(count)))); i++ {
		if i%5 == 0 {
			_ = os.WriteFile(s.gateway.Path("refuse"), nil, 0o644) // without it the wait fails
			s.reload("failed")
		}
		if !s.reload("ok") {
			return
		}
	}
}

func (s *soak) reload(result string) bool {
	series := `gateway_reloads_total{result="` + result + `"}`
	before, deadline := s.gateway.Metrics()[series], time.Now().Add(harness.Patience)
	_ = syscall.Kill(s.gateway.Pid(), syscall.SIGHUP) // a dead gateway shows next
	for s.gateway.Metrics()[series] <= before {
		time.Sleep(20 * time.Millisecond)
		if s.gateway.Exited() || time.Now().After(deadline) {
			s.fail("no reload ended as %q", result)
			return false
		}
	}
	s.count("reloads: " + result)
	return true
}

func (s *soak) rotateLogs(n int) {
	for _, name := range []string{"logs/access.log", harness.ErrorLog} {
		// It is missing if the last rotation is still under way.
		_ = os.Rename(s.gateway.Path(name), fmt.Sprint(s.gateway.Path(name), ".", n))
	}
	_ = syscall.Kill(s.gateway.Pid(), syscall.SIGUSR1) // the clients notice a dead gateway
	s.count("fault: logs rotated")
}
