package tests

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"gateway/tests/harness"
)

func TestRollingRestartLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	arrivals, through := map[string]int{}, map[string]int{}
	store := harness.StartBackend(t, func(_ http.ResponseWriter, r *http.Request) {
		id, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		arrivals[string(id)]++
		through[r.Header.Get("X-Replica")]++
	})
	awaitTrafficThrough := func(replica string) {
		count := func() int {
			mu.Lock()
			defer mu.Unlock()
			return through[replica]
		}
		before := count()
		harness.Eventually(t, "requests through "+replica, func() bool { return count() > before+20 })
	}

	// The replicas differ by address, since port= is the same for every peer.
	app, status := harness.Port(t), harness.Port(t)
	replicas, configs := map[string]*harness.Gateway{}, map[string]string{}
	for _, ip := range []string{"127.0.0.2", "127.0.0.3"} {
		harness.NeedLoopback(t, ip)
		configs[ip] = fmt.Sprintf("shutdown_delay 2s; status_listen %s:%d;", ip, status) + harness.HTTP(fmt.Sprintf(
			`server { listen %s:%d; location / { proxy_set_header X-Replica %[1]s; proxy_pass http://%[3]s; } }`, ip, app, store.Addr))
		replicas[ip] = harness.Start(t, configs[ip])
	}
	// With retries off, only the health check can keep requests from a replica that is gone.
	front := harness.Start(t, harness.Server(fmt.Sprintf(`location / {
		proxy_http_version 1.1;
		proxy_set_header Connection "";
		proxy_next_upstream off;
		proxy_pass http://replicas;
		health_check uri=/readyz port=%d interval=50ms;
	}`, status), fmt.Sprintf(`upstream replicas { server 127.0.0.2:%d; server 127.0.0.3:%[1]d; keepalive 8; }`, app)))

	var sent atomic.Int64
	var stop atomic.Bool
	var load sync.WaitGroup
	t.Cleanup(func() {
		stop.Store(true)
		load.Wait()
	})
	for range 2 {
		load.Go(func() {
			for !stop.Load() {
				id := fmt.Sprint(sent.Add(1))
				if reply, err := front.Try("POST", "/", id); err != nil || reply.Status != 200 {
					t.Errorf("request %s: %d, %v", id, reply.Status, err)
					return
				}
			}
		})
	}
	for ip, replica := range replicas {
		awaitTrafficThrough(ip)
		replica.Signal(syscall.SIGTERM)
		replica.Wait()
		replica.Start(configs[ip])
		awaitTrafficThrough(ip)
	}
	stop.Store(true)
	load.Wait()
	mu.Lock()
	defer mu.Unlock()
	for id := range sent.Load() {
		if n := arrivals[fmt.Sprint(id+1)]; n != 1 {
			t.Fatalf("request %d of %d arrived %d times", id+1, sent.Load(), n)
		}
	}
	if log := front.Log(); strings.Count(log, "peer is unhealthy: status 503") < 2 {
		t.Errorf("the replicas were not taken out while they still served:\n%s", log)
	}
}
