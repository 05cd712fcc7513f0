package lua

import (
	"slices"
	"testing"
	"time"
)

func TestConnectionsAreSpreadOverFreeWorkers(t *testing.T) {
	for _, c := range []struct {
		held []time.Duration
		want []int
	}{
		{[]time.Duration{0, time.Millisecond, 0, 0}, []int{30, 30, 30, 30}},
		{[]time.Duration{0, time.Second, 0, 0}, []int{40, 0, 40, 40}},
		{[]time.Duration{time.Minute, time.Second, time.Hour}, []int{0, 120, 0}},
		{[]time.Duration{time.Minute}, []int{120}},
	} {
		got := make([]int, len(c.held))
		for number := range uint64(120) {
			got[chooseWorker(number, uint64(len(c.held)), func(i uint64) time.Duration { return c.held[i] })]++
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("held for %v: connections %v, want %v", c.held, got, c.want)
		}
	}
}
