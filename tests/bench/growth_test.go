package bench

import (
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"gateway/tests/harness"
)

var steps = flag.Int("steps", 3, "sizes of each input, each ten times the last")

// A growth is one kind of input that can be large.
type growth struct {
	name, title string
	smallest    int
	measure     func(t testing.TB, size int) sample
}

// sample is a gateway's cost at one size.
type sample struct {
	microseconds float64
	peakMiB      int
}

// costOf runs work, which handles that many items, and returns the CPU time of each.
func costOf(t testing.TB, g *harness.Gateway, items int, work func()) sample {
	before := cpuTime(t, g)
	work()
	return sample{per(cpuTime(t, g)-before, int64(items)), peakMemory(t, g)}
}

// repeats says how often to repeat work of a size, so that small sizes are measured as long as large ones.
func repeats(size, total int) int { return max(total/size, 1) }

// BenchmarkGrowth starts a fresh gateway for every size. Where cost grows with the
// work and no faster, the figures of a row are level.
func BenchmarkGrowth(b *testing.B) {
	needLinux(b)
	need(b, "redis-server")
	if *steps < 2 {
		b.Fatal("-steps must be at least 2")
	}
	header, rule := "\n| CPU for each | `-only` | Smallest size | At that size |", "| --- | --- | ---: | ---: |"
	for step, times := 1, 10; step < *steps; step, times = step+1, times*10 {
		header, rule = header+" At "+strconv.Itoa(times)+" times |", rule+" ---: |"
	}
	fmt.Println(header + " Peak memory |\n" + rule + " ---: |")
	for _, kind := range growths {
		if !chosen(b, kind.name) {
			continue
		}
		row := fmt.Sprintf("| %s | %s | %d |", kind.title, kind.name, kind.smallest)
		var last sample
		for step, size := 0, kind.smallest; step < *steps; step, size = step+1, size*10 {
			last = measureAlone(b, kind, size)
			row += " " + micros(last.microseconds) + " |"
		}
		fmt.Printf("%s %d MiB |\n", row, last.peakMiB)
	}
	fmt.Println()
}

// scope ends what a measurement started as soon as it is over. A sub-benchmark would
// too, but would print a line into the table.
type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func measureAlone(b *testing.B, kind growth, size int) sample {
	s := &scope{TB: b}
	defer func() {
		for i := len(s.cleanups) - 1; i >= 0; i-- {
			s.cleanups[i]()
		}
	}()
	return kind.measure(s, size)
}

// startLarge starts a gateway whose limits are out of the way.
func startLarge(t testing.TB, inHTTP string) *harness.Gateway {
	g := harness.New(t)
	g.Client.Timeout = 5 * time.Minute
	return g.Start(`worker_processes 1; worker_rlimit_nofile 65536; error_log logs/error.log notice;
		events { worker_connections 60000; }
		http { access_log off; keepalive_requests 1000000000; client_max_body_size 0;
		large_client_header_buffers 4 1m; ` + inHTTP + "\n}")
}

// startScript serves / with a Lua handler.
func startScript(t testing.TB, inHTTP, script string) *harness.Gateway {
	return startLarge(t, inHTTP+"server { listen 127.0.0.1:{{port}} backlog=4096; location / { content_by_lua_block {\n"+script+"\n} } }")
}
