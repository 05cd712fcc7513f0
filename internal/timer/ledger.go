package timer

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const (
	// MaxRecent is how many runs are kept for each timer.
	MaxRecent = 60
	// MaxSites bounds the records, and so the metrics' labels. The timers of any
	// further places are counted together under OtherSite.
	MaxSites = 256
)

// Site is where a timer's function is defined.
type Site struct {
	File string
	Line int
}

// OtherSite stands for every site beyond MaxSites.
var OtherSite = Site{File: "(other)"}

// Run is one finished run of a timer.
type Run struct {
	Start    time.Time
	Duration time.Duration
	// Failed is set if it raised an error, was aborted, or could not be started.
	Failed bool
	// SocketFailures counts its failed socket calls, which a script may have swallowed.
	SocketFailures int
	// RedisRefusals counts the commands that Redis answered with an error.
	RedisRefusals int
	// LoggedErrors counts the lines that it logged at ERR or above.
	LoggedErrors int
}

// Clean reports whether nothing went wrong in the run.
func (r Run) Clean() bool {
	return !r.Failed && r.SocketFailures == 0 && r.RedisRefusals == 0 && r.LoggedErrors == 0
}

// Record sums up the runs of one site, over all workers.
type Record struct {
	Site
	Runs, Errors, SocketFailures, RedisRefusals, LoggedErrors uint64
	// LastClean is when the last clean run ended. It is zero if there was none.
	LastClean time.Time
	// Recent holds the last runs, oldest first.
	Recent []Run
	// Period is 0 unless the timer repeats, and Set is then when it was last set.
	Period time.Duration
	Set    time.Time
	// Chained is set if it repeats by setting itself again.
	Chained bool

	links int
}

// Continue puts the runs of the same timer in an earlier configuration before r's own.
func (r *Record) Continue(earlier Record) {
	r.Runs, r.Errors, r.SocketFailures = r.Runs+earlier.Runs, r.Errors+earlier.Errors, r.SocketFailures+earlier.SocketFailures
	r.RedisRefusals, r.LoggedErrors = r.RedisRefusals+earlier.RedisRefusals, r.LoggedErrors+earlier.LoggedErrors
	r.LastClean = cmp.Or(r.LastClean, earlier.LastClean)
	r.Recent = slices.Concat(earlier.Recent, r.Recent)
	r.Recent = r.Recent[max(0, len(r.Recent)-MaxRecent):]
}

// Repetition is how a timer that is being set comes to run again.
type Repetition int

// The repetitions.
const (
	Once Repetition = iota
	Every
	// Chain is a one-shot timer that a run of the same function sets.
	Chain
)

// minLinks is how often a timer must set itself before it counts as repeating, since a retry does that too.
const minLinks = 3

// Ledger keeps a Record for each site. The zero value is ready.
type Ledger struct {
	mu      sync.Mutex
	records map[Site]*Record
}

// Expect lists site before its first run, so that a timer whose first run never
// ends can be alerted on.
func (l *Ledger) Expect(site Site, delay time.Duration, how Repetition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.record(site)
	switch {
	case delay == 0 || r.Site == OtherSite:
	case how == Every:
		r.Period, r.Set = min(cmp.Or(r.Period, delay), delay), time.Now()
	case how == Chain:
		r.links++
		if r.links >= minLinks {
			r.Period, r.Set, r.Chained = delay, time.Now(), true
		}
	}
}

func (l *Ledger) record(site Site) *Record {
	if l.records[site] == nil && len(l.records) >= MaxSites {
		site = OtherSite
	}
	if l.records[site] == nil {
		if l.records == nil {
			l.records = map[Site]*Record{}
		}
		l.records[site] = &Record{Site: site}
	}
	return l.records[site]
}

// Add counts a run.
func (l *Ledger) Add(site Site, run Run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.record(site)
	r.Runs++
	r.SocketFailures += uint64(run.SocketFailures)
	r.RedisRefusals += uint64(run.RedisRefusals)
	r.LoggedErrors += uint64(run.LoggedErrors)
	if run.Failed {
		r.Errors++
	}
	if run.Clean() {
		r.LastClean = run.Start.Add(run.Duration)
	}
	if len(r.Recent) == MaxRecent {
		r.Recent = slices.Delete(r.Recent, 0, 1)
	}
	r.Recent = append(r.Recent, run)
}

// Records returns a copy of every record, by file and line.
func (l *Ledger) Records() []Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	records := make([]Record, 0, len(l.records))
	for _, r := range l.records {
		record := *r
		record.Recent = slices.Clone(r.Recent)
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return records
}
