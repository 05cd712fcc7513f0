package timer

import (
	"testing"
	"time"
)

func TestOnlyRepeatingTimersHaveAPeriod(t *testing.T) {
	for _, c := range []struct {
		how         Repetition
		delay, want time.Duration
		times       int
	}{
		{Once, time.Second, 0, 10}, {Every, time.Second, time.Second, 1},
		{Chain, time.Second, 0, minLinks - 1}, {Chain, time.Second, time.Second, minLinks}, {Chain, 0, 0, 10},
	} {
		var l Ledger
		for range c.times {
			l.Expect(Site{"a.lua", 1}, c.delay, c.how)
		}
		if got := l.Records()[0].Period; got != c.want {
			t.Errorf("%+v: the period is %v", c, got)
		}
	}
}
