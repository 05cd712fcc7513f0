package timer

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

type firerFunc func()

func (f firerFunc) Fire() bool {
	f()
	return false
}

// fireAlone has q's entries fire as for a worker that is never busy.
func fireAlone(q *Queue) {
	q.OnDue = func() {
		if next := q.Pop(time.Now()); next != nil {
			next.Fire()
		}
	}
}

func TestQueueFiresByDueTimeThenInOrderSet(t *testing.T) {
	t.Parallel()
	var q Queue
	fireAlone(&q)
	gate, fired := make(chan struct{}), make(chan int)
	past := time.Now().Add(-time.Hour)
	q.Set(&Entry{Firer: firerFunc(func() { <-gate })}, past)
	entries := make([]Entry, 6)
	for i, offset := range []time.Duration{3, 1, 2, 1, 1, 1} {
		entries[i].Firer = firerFunc(func() { fired <- i })
		q.Set(&entries[i], past.Add(offset))
	}
	if !q.Cancel(&entries[4]) || q.Cancel(&entries[4]) {
		t.Error("an entry must be cancelled exactly once")
	}
	close(gate)
	if got := []int{<-fired, <-fired, <-fired, <-fired, <-fired}; !slices.Equal(got, []int{1, 3, 5, 2, 0}) {
		t.Errorf("fired in order %v", got)
	}
}

// job reports what happens to it, and runs until release is closed.
type job struct {
	name    string
	events  chan string
	release chan struct{}
}

func (j job) Start(premature bool, done func()) {
	j.events <- fmt.Sprint(j.name, " ", premature)
	go func() {
		<-j.release
		done()
	}()
}

func (j job) Drop(reason error) { j.events <- fmt.Sprint(j.name, " ", reason) }

func TestSchedulerLimitsAndShutdown(t *testing.T) {
	t.Parallel()
	s, events, release := NewScheduler(3, 2), make(chan string, 8), make(chan struct{})
	fireAlone(&s.Queue)
	add := func(name string, delay time.Duration, want error) {
		t.Helper()
		if err := s.Add(job{name, events, release}, delay, name == "every"); !errors.Is(err, want) {
			t.Errorf("adding %s: got %v, want %v", name, err, want)
		}
	}
	add("last", 3*time.Hour, nil)
	add("every", time.Hour, nil)
	add("second", 2*time.Hour, nil)
	add("excess", 0, ErrTooMany)
	s.Shutdown()
	for _, want := range []string{"every true", "second true", "last 2 lua_max_running_timers are not enough"} {
		if got := <-events; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	add("late", time.Second, ErrExiting)
	close(release)
	<-s.Idle()
	add("immediate", 0, nil)
	if got := <-events; got != "immediate false" {
		t.Errorf("a timer set during the shutdown: %q", got)
	}
}

func TestLedgerIsBoundedAndKnowsCleanRuns(t *testing.T) {
	t.Parallel()
	var l Ledger
	site, start := Site{"beat.lua", 3}, time.Unix(100, 0)
	l.Add(site, Run{Start: start, Duration: time.Second})
	l.Add(site, Run{Start: start.Add(time.Hour), Failed: true})
	for range MaxRecent {
		l.Add(site, Run{Start: start.Add(2 * time.Hour), SocketFailures: 2})
	}
	r := l.Records()[0]
	if r.Runs != MaxRecent+2 || r.Errors != 1 || r.SocketFailures != 2*MaxRecent || len(r.Recent) != MaxRecent ||
		r.LastClean.Unix() != 101 {
		t.Errorf("got %+v", r)
	}
	for line := range 2 * MaxSites {
		l.Add(Site{"generated.lua", line}, Run{})
	}
	if records := l.Records(); len(records) != MaxSites+1 || records[0].Site != OtherSite || records[0].Runs != MaxSites+1 {
		t.Errorf("got %d records, the first %+v", len(records), records[0].Site)
	}
}
