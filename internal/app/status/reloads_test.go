package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gateway/internal/timer"
)

func TestTimersContinueAcrossASave(t *testing.T) {
	now := time.Now()
	record := func(file string, line int, runs uint64, period time.Duration) timer.Record {
		return timer.Record{Site: timer.Site{File: file, Line: line}, Runs: runs, Period: period}
	}
	past := []pastTimer{
		{record("a.lua", 5, 10, 0), now.Add(-time.Hour)}, {record("a.lua", 20, 100, time.Second), now}, {record("lua(n.conf:3)", 2, 7, 0), now},
		{record("b.lua", 1, 50, time.Second), now}, {record("old.lua", 1, 9, time.Second), now.Add(-time.Hour)},
	}
	current := []timer.Record{
		record("a.lua", 5, 1, 0), record("a.lua", 23, 1, time.Second), record("lua(n.conf:4)", 2, 1, 0), record("b.lua", 9, 1, 0),
	}
	var got []string
	for _, p := range continueTimers(past, current, now) {
		got = append(got, fmt.Sprint(p.File, " ", p.Line, p.Runs, !p.gone.IsZero()))
	}
	want := []string{"a.lua 5 11 false", "a.lua 23 101 false", "lua(n.conf:4) 2 8 false", "b.lua 9 1 false", "b.lua 1 50 true"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
