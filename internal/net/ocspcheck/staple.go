package ocspcheck

import (
	"sync"
	"time"
)

// As in nginx, an answer is renewed hourly and before it expires, and a question is asked at most every retryPause.
const (
	renewAfter = time.Hour
	retryPause = 5 * time.Minute
)

// Staple is the answer that a server sends with one certificate. It is safe for concurrent use.
type Staple struct {
	// Fetch returns a good answer and its expiry, which may be zero, or nil.
	Fetch func() (response []byte, expires time.Time)

	mu             sync.Mutex
	response       []byte
	expires, renew time.Time
}

// Current returns the answer in hand, or nil. It never waits: when a new one is due, it is fetched in the background.
func (s *Staple) Current(now time.Time) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.renew) {
		s.renew = now.Add(retryPause) // which is longer than a question can take
		go s.refresh(now)
	}
	if !s.expires.IsZero() && now.After(s.expires) {
		return nil
	}
	return s.response
}

func (s *Staple) refresh(now time.Time) {
	response, expires := s.Fetch()
	if response == nil {
		return
	}
	pause := renewAfter
	if !expires.IsZero() {
		pause = max(min(pause, expires.Sub(now)-retryPause), retryPause)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.response, s.expires, s.renew = response, expires, now.Add(pause)
}
