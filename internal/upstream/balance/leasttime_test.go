package balance

import (
	"testing"
	"time"

	"gateway/internal/net/netio"
)

func TestLeastTimeWeighsLoadAndForgets(t *testing.T) {
	g, now := NewGroup(LeastTime), time.Now()
	g.Set(Member{NewServer("slow"), []netio.Addr{{Path: "slow"}}}, Member{NewServer("fast"), []netio.Addr{{Path: "fast"}}})
	slow, fast := g.Peers()[0], g.Peers()[1]
	g.Observe(slow, 50*time.Millisecond, now)
	g.Observe(fast, time.Millisecond, now)
	picks := func(n int, at time.Time) (slowOnes int) {
		for range n {
			peer := g.Pick(new(Search), at)
			defer g.Release(peer)
			if peer == slow {
				slowOnes++
			}
		}
		return slowOnes
	}
	if idle, loaded, later := picks(2, now), picks(8, now), picks(8, now.Add(time.Minute)); idle != 0 || loaded != 2 || later != 4 {
		t.Errorf("the slow peer got %d of 2, %d of 8, and later %d of 8", idle, loaded, later)
	}
}
