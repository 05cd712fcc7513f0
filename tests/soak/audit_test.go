package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"gateway/tests/harness"
)

// ballast is what the script adds to each VM.
const ballast = 2 << 20

// level is what the gateway holds.
type level struct{ goroutines, descriptors, heap float64 }

func (l level) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f descriptors, %.2f MiB of live heap", l.goroutines, l.descriptors, l.heap/(1<<20))
}

// within allows for half of one VM's ballast, and for the two workers' heartbeats.
func (l level) within(base level) bool {
	return l.goroutines <= base.goroutines+2 && l.descriptors <= base.descriptors+2 && l.heap <= base.heap+ballast/2
}

func (s *soak) level() level {
	// What is pooled is freed by the second collection, and a script's may be skipped.
	const collections = "go_gc_duration_seconds_count"
	m := s.gateway.Metrics()
	enough := m[collections] + 2
	harness.Eventually(s.t, "two collections", func() bool {
		s.gateway.Get("http://127.0.0.1:{{port_collect}}/", "Connection: close")
		m = s.gateway.Metrics()
		return m[collections] >= enough
	})
	return level{m["go_goroutines"], m["process_open_fds"], m["go_memstats_heap_alloc_bytes"]}
}

// emptyPools reloads, since how many idle connections the load left is chance.
func (s *soak) emptyPools() { s.reloadEvenly(s.t.Context(), 1, 0) }

// restingLevel waits until the warm-up's own configurations have gone, or they would hide a leak.
func (s *soak) restingLevel(cold level) (rested level) {
	s.emptyPools()
	const settle = 4500 * time.Millisecond // idle goroutines are kept for up to 4 s
	time.Sleep(settle)
	harness.Eventually(s.t, "the warm-up's VMs to be freed", func() bool {
		rested = s.level()
		return rested.heap < cold.heap+ballast
	})
	return rested
}

func (s *soak) returnTo(base level) level {
	s.emptyPools()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(500 * time.Millisecond) {
		now := s.level()
		if now.within(base) {
			return now
		}
		if time.Now().After(deadline) {
			s.fail("the gateway still holds %v", now)
			return now
		}
	}
}

// logs returns a log together with its rotated parts.
func (s *soak) logs(name string) string {
	paths, _ := filepath.Glob(s.gateway.Path(name) + "*")
	var all strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			s.t.Fatal(err)
		}
		all.Write(text)
	}
	return all.String()
}

func (s *soak) checkAccessLogs() {
	whole := regexp.MustCompile(`^(\S+) \d{3} [-\d, :]+ \d+\.\d{3}\n$`)
	lines := map[string]int{}
	for line := range strings.Lines(s.logs("logs/access.log")) {
		if match := whole.FindStringSubmatch(line); match != nil {
			lines[match[1]]++
		} else {
			s.fail("a broken access log line: %q", line)
		}
	}
	for id, answered := range s.answered {
		if n := lines[id]; n > 1 || answered && n == 0 {
			s.fail("%s has %d access log lines", id, n)
		}
	}
}

func (s *soak) checkErrorLogs() {
	if s.gateway.Exited() && s.gateway.Wait().Code != 0 {
		s.t.Errorf("the gateway exited with %d", s.gateway.Wait().Code)
	}
	meant := regexp.MustCompile(`.*(meant to fail|the initial Lua code failed|exited on signal 9).*\n`)
	grave := regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |SIG[A-Z]+: )(.*\n){0,70}|^.*(\[(crit|alert|emerg)\]|runtime error|failed to run).*\n(\D.*\n)*`)
	for _, text := range grave.FindAllString(meant.ReplaceAllString(s.logs(harness.ErrorLog), ""), 5) {
		s.t.Errorf("in the error log:\n%s", text)
	}
}
