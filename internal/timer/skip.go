package timer

import "time"

// Next returns when the first entry is due, or false if there is none.
func (q *Queue) Next() (time.Time, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.entries) == 0 {
		return time.Time{}, false
	}
	return q.entries[0].due, true
}

// Skip brings every entry forward, as if that much time had passed.
func (q *Queue) Skip(by time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.entries {
		e.due = e.due.Add(-by)
	}
	if len(q.entries) > 0 && !q.waiting.Load() {
		q.arm()
	}
}

// Remove drops the pending jobs that match, without running them. It needs the worker's lock.
func (s *Scheduler) Remove(match func(Job) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range s.pending {
		if match(p.job) && s.Queue.Cancel(&p.Entry) {
			delete(s.pending, p)
		}
	}
	s.signalIdle()
}
