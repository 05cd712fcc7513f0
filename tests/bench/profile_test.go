package bench

import (
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"gateway/tests/harness"
)

var profilePath = flag.String("profile", "", "where BenchmarkProfile writes the gateway's CPU profile")

// BenchmarkProfile records one CPU profile over the workloads. GATEWAY_TEST_BINARY
// must name a build with the tag "profile".
func BenchmarkProfile(b *testing.B) {
	need(b, "redis-server")
	if *profilePath == "" {
		b.Skip("run by `make pgo`")
	}
	addr := harness.Addr(harness.Port(b))
	g := startGateway(b, startBackends(b), "GATEWAY_PPROF="+addr)
	harness.Eventually(b, "the profiler, which needs -tags profile", func() bool { return harness.Listening(addr) })
	var total time.Duration
	for _, w := range workloads {
		if chosen(b, w.name) {
			total += time.Duration(w.weight) * *duration
		}
	}
	var recording sync.WaitGroup
	var failure error
	recording.Go(func() {
		failure = download(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", addr, math.Ceil(total.Seconds())), *profilePath)
	})
	for _, w := range workloads {
		if chosen(b, w.name) {
			count, err := load(w.client(b, g, *users), time.Duration(w.weight)**duration)
			must(b, err)
			fmt.Printf("%s: %d operations\n", w.name, count)
		}
	}
	recording.Wait()
	must(b, failure)
}

func download(url, path string) error {
	reply, err := http.Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", reply.Status, body)
	}
	return os.WriteFile(path, body, 0o644)
}
