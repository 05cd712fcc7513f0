package status

import (
	"cmp"
	"regexp"
	"slices"
	"sync"
	"time"

	"gateway/internal/config"
	"gateway/internal/modules/lua"
	"gateway/internal/timer"
)

// goneFor is how long a timer is remembered once no configuration sets it.
const goneFor = 5 * time.Minute

// history is what the page keeps of loads and of earlier configurations.
type history struct {
	mu sync.Mutex
	// draining have been replaced, and may still have a stuck handler.
	draining                  []*config.Config
	timers                    []pastTimer
	reloadErrors, startErrors []string
}

type pastTimer struct {
	timer.Record
	// gone is when the last configuration that set it was replaced, or zero if the current one has it.
	gone time.Time
}

// Loaded keeps the errors of a load that began at since: why it was refused, or else what init_worker_by_lua logged.
func (m *Monitor) Loaded(since time.Time, err error) {
	m.history.mu.Lock()
	defer m.history.mu.Unlock()
	if err != nil {
		m.history.reloadErrors = m.errors.from(inLoad, since)
	} else {
		m.history.reloadErrors, m.history.startErrors = nil, m.errors.from(inWorkerStart, since)
	}
}

// Replaced takes over the timers' runs from a configuration that has begun to drain. Call closed at its end.
func (m *Monitor) Replaced(cfg *config.Config) (closed func()) {
	h := &m.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.draining = append(h.draining, cfg)
	h.timers = continueTimers(h.timers, lua.Snapshot(cfg).Timers, time.Now())
	for i := range h.timers {
		h.timers[i].gone = cmp.Or(h.timers[i].gone, time.Now())
	}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.draining = slices.DeleteFunc(h.draining, func(other *config.Config) bool { return other == cfg })
	}
}

// blockLine is in the name of inline code, such as "init_worker_by_lua(nginx.conf:25)".
var blockLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:\d+\)$`) })

// continueTimers puts each past timer's runs before those of the current one that it became.
// A save moves lines, so a timer that has left its line is taken to be the nearest new one in its file.
func continueTimers(past []pastTimer, current []timer.Record, now time.Time) []pastTimer {
	past = slices.Clone(past)
	all := make([]pastTimer, len(current))
	var moved []int
	for i, record := range current {
		all[i].Record = record
		if j := slices.IndexFunc(past, func(p pastTimer) bool { return p.Site == record.Site }); j >= 0 {
			all[i].Continue(past[j].Record)
			past = slices.Delete(past, j, j+1)
		} else {
			moved = append(moved, i)
		}
	}
	file := func(p pastTimer) string { return blockLine().ReplaceAllString(p.File, "") }
	for _, i := range moved {
		distance := func(p pastTimer) int { return max(p.Line-all[i].Line, all[i].Line-p.Line) }
		nearest := -1
		for j, p := range past {
			// A one-shot timer must not hide the loss of a heartbeat, unless it has yet to show that it repeats.
			alike := p.Period == 0 || all[i].Period > 0 || p.Chained
			if alike && file(p) == file(all[i]) && (nearest < 0 || distance(p) < distance(past[nearest])) {
				nearest = j
			}
		}
		if nearest >= 0 {
			all[i].Continue(past[nearest].Record)
			past = slices.Delete(past, nearest, nearest+1)
		}
	}
	past = slices.DeleteFunc(past, func(p pastTimer) bool { return now.Sub(p.gone) > goneFor })
	return slices.Concat(all, past[:min(len(past), timer.MaxSites)])
}
