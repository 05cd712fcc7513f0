package soak

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"gateway/tests/harness"
)

// beatInterval is the script's.
const beatInterval = 200 * time.Millisecond

// killChildren kills the serving child over and over, while Redis and DNS are well.
func (s *soak) killChildren() {
	ctx, stop := context.WithCancel(s.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { s.watchHeartbeat(ctx) })
	defer watching.Wait()
	defer stop()
	starts := func() int {
		n, _ := strconv.Atoi(s.gateway.Get("http://127.0.0.1:{{port_collect}}/starts", "Connection: close").Body)
		return n
	}
	for range *kills {
		time.Sleep(rand.N(*duration / time.Duration(5**kills)))
		before := starts()
		s.kills.Add(1)
		s.gateway.KillChild()
		// Both workers have checked the dictionary's values, and counted their start in it.
		if after := starts(); after != before+2 {
			s.fail("the dictionary counted %d starts before a kill, and %d after", before, after)
		}
		s.awaitRecovery()
		s.kills.Add(1)
		s.count("fault: the child killed")
	}
	harness.Eventually(s.t, "the count of restarts", func() bool { return s.gateway.Metrics()["gateway_restarts_total"] == float64(*kills) })
}

func (s *soak) watchHeartbeat(ctx context.Context) {
	last, at := "", time.Now()
	for rest(ctx, 5*time.Millisecond) {
		if beats := s.redis.Client.Get(s.t.Context(), "beats").Val(); beats != last {
			s.longestGap = max(s.longestGap, time.Since(at))
			last, at = beats, time.Now()
		}
	}
	if *timed && s.longestGap > beatInterval+time.Second {
		s.fail("the heartbeat stopped for %v across a kill", s.longestGap)
	}
}

func (s *soak) metKill(r *request) bool { return r.kills%2 == 1 || s.kills.Load() != r.kills }
