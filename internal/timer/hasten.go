package timer

import "time"

// Hasten makes the pending jobs that match due now, and reports whether there
// were any. One that repeats counts its next interval from this run.
func (s *Scheduler) Hasten(match func(Job) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := false
	for p := range s.pending {
		if !match(p.job) {
			continue
		}
		found = true
		if s.Queue.Cancel(&p.Entry) {
			s.Queue.Set(&p.Entry, time.Now())
		}
	}
	return found
}
