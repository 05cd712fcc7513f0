package errlog

import (
	"strings"
	"sync"
	"time"
)

// Captured is a line that a Ring has kept.
type Captured struct {
	Level Level
	Time  time.Time
	Text  string
}

// cost is the room that a line takes, with nginx's header.
func (c Captured) cost() int { return len(c.Text) + 16 }

// Ring is the Sink of lua_capture_error_log. It keeps the newest lines that fit.
type Ring struct {
	mu    sync.Mutex
	room  int
	level Level
	lines []Captured
}

// NewRing returns a ring of size bytes that takes every level.
func NewRing(size int) *Ring { return &Ring{room: size, level: Debug} }

// SetLevel makes the ring ignore what is less severe than level.
func (r *Ring) SetLevel(level Level) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.level = level
}

// WriteLog implements Sink.
func (r *Ring) WriteLog(level Level, line []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if level > r.level {
		return
	}
	captured := Captured{level, time.Now(), strings.TrimSuffix(string(line), "\n")}
	r.lines, r.room = append(r.lines, captured), r.room-captured.cost()
	for r.room < 0 && len(r.lines) > 1 {
		r.pop()
	}
}

func (r *Ring) pop() Captured {
	oldest := r.lines[0]
	r.lines[0] = Captured{}
	r.lines, r.room = r.lines[1:], r.room+oldest.cost()
	return oldest
}

// Take removes and returns up to n lines, oldest first.
func (r *Ring) Take(n int) []Captured {
	r.mu.Lock()
	defer r.mu.Unlock()
	var taken []Captured
	for len(taken) < n && len(r.lines) > 0 {
		taken = append(taken, r.pop())
	}
	return taken
}
