package bench

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"gateway/tests/harness"
)

var rounds = flag.Int("rounds", 5, "rounds of each workload")

// BenchmarkBesideNginx loads both servers at the same moment, so that whatever else
// the machine is doing slows them alike.
func BenchmarkBesideNginx(b *testing.B) {
	needLinux(b)
	need(b, "redis-server")
	if *rounds < 1 || *users < 1 {
		b.Fatal("-rounds and -users must be at least 1")
	}
	backends := startBackends(b)
	nginx, version := startNginx(b, backends)
	fmt.Printf("\n%s, %s, %d cores, %d workers, %d users, %d rounds of %v. CPU per operation:\n\n",
		version, runtime.Version(), runtime.NumCPU(), *workers, *users, *rounds, *duration)
	fmt.Println("| Workload | `-only` | nginx | gateway | Ratio | Range of the rounds |\n| --- | --- | ---: | ---: | ---: | ---: |")
	compare(b, workloads, [2]*harness.Gateway{nginx, startGateway(b, backends)})
	compare(b, engineWorkloads, [2]*harness.Gateway{nginx, startGateway(b, backends, "GATEWAY_HTTP1_ENGINE=fasthttp")})
	fmt.Println()
}

// compare prints a row for each of the chosen workloads.
func compare(b *testing.B, workloads []workload, servers [2]*harness.Gateway) {
	for _, w := range workloads {
		if !chosen(b, w.name) {
			continue
		}
		if w.name == "client" && *restyHTTP == "" && servers[0].Get("/client").Status != 200 {
			fmt.Printf("| %s | %s | needs `-resty-http` | | | |\n", w.title, w.name)
			continue
		}
		clients := [2][]operation{w.client(b, servers[0], *users), w.client(b, servers[1], *users)}
		round(b, w, servers, clients, *duration/3) // to fill pools and caches, and let the JIT compile
		var theirs, ours, ratios []float64
		for range *rounds {
			cost := round(b, w, servers, clients, *duration)
			theirs, ours, ratios = append(theirs, cost[0]), append(ours, cost[1]), append(ratios, cost[1]/cost[0])
		}
		fmt.Printf("| %s | %s | %s | %s | %.2f | %.2f to %.2f |\n", w.title, w.name,
			micros(median(theirs)), micros(median(ours)), median(ratios), slices.Min(ratios), slices.Max(ratios))
	}
}

// round returns each server's CPU time per operation, in microseconds.
func round(b *testing.B, w workload, servers [2]*harness.Gateway, clients [2][]operation, length time.Duration) (cost [2]float64) {
	before := [2]time.Duration{cpuTime(b, servers[0]), cpuTime(b, servers[1])}
	var counts [2]int64
	var failures [2]error
	var running sync.WaitGroup
	for i := range servers {
		running.Go(func() { counts[i], failures[i] = load(clients[i], length) })
	}
	running.Wait()
	for i, name := range []string{"nginx", "the gateway"} {
		if failures[i] != nil {
			b.Fatalf("%s on %s: %.500v", w.name, name, failures[i])
		}
		cost[i] = per(cpuTime(b, servers[i])-before[i], counts[i])
	}
	return cost
}

func per(used time.Duration, count int64) float64 { return used.Seconds() * 1e6 / float64(count) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func micros(value float64) string {
	digits := 0
	for limit := 100.0; value < limit && digits < 2; limit /= 10 {
		digits++
	}
	return strconv.FormatFloat(value, 'f', digits, 64) + " µs"
}
