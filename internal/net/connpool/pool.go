package connpool

import (
	"maps"
	"slices"
	"sync"
	"time"

	"gateway/internal/net/netio"
)

// Conn is a pointer to a type that embeds Socket.
type Conn interface{ socket() *Socket }

// Pool keeps idle connections by key. The one used last is given out first, and the one
// that has been idle longest makes room. A connection that the server closes, or sends
// data on, is closed at once. It is safe for concurrent use.
type Pool[K comparable, C Conn] struct {
	list
	stacks map[K]*stack
}

// list is the part of a pool that does not depend on its keys.
type list struct {
	mu             sync.Mutex
	capacity, idle int
	oldest, newest *Socket
	lost           func()
}

// stack holds the idle connections of one key, oldest first. An empty one is kept for a
// while, since its connections are usually just out on requests.
type stack struct {
	list    *list
	sockets []*Socket
	removed bool
}

// spareStacks is how many empty stacks a pool may have beyond one for each connection.
const spareStacks = 256

// entry is a socket's place in a pool, and is guarded by that pool's lock.
type entry struct {
	conn         Conn // that embeds the socket; nil unless it is idle
	stack        *stack
	older, newer *Socket
	timeout      time.Duration
}

// New returns a pool that keeps at most capacity connections. lost, unless it is nil, is
// called when an idle one has expired or been ended by the server. It must not wait.
func New[K comparable, C Conn](capacity int, lost func()) *Pool[K, C] {
	return &Pool[K, C]{list{capacity: capacity, lost: lost}, map[K]*stack{}}
}

// Get takes a connection out, or returns nil if the key has none.
func (p *Pool[K, C]) Get(key K) (none C) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for of := p.stacks[key]; of != nil && len(of.sockets) > 0; {
		s := of.sockets[len(of.sockets)-1]
		c := s.entry.conn
		if p.remove(s) {
			return c.(C)
		}
		s.Close()
	}
	return none
}

// Put keeps c, which is Clean, for at most timeout, or with no limit if that is 0. It
// closes c if it cannot. Within one pool, a connection's key never changes.
func (p *Pool[K, C]) Put(key K, c C, timeout time.Duration) {
	if surplus := p.keep(key, c, timeout); surplus != nil {
		surplus.Close()
	}
}

// keep returns the connection, if any, that has to be closed.
func (p *Pool[K, C]) keep(key K, c C, timeout time.Duration) (surplus *Socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := c.socket()
	of := s.entry.stack
	if of == nil || of.list != &p.list || of.removed {
		of = p.stackFor(key)
	}
	s.entry.stack = of // the handler finds the lock through it
	if p.capacity == 0 || !s.Park(timeout, (*idleSocket)(s)) {
		return s
	}
	of.sockets = append(of.sockets, s)
	s.entry.conn, s.entry.older, s.entry.timeout = c, p.newest, timeout
	if p.newest != nil {
		p.newest.entry.newer = s
	} else {
		p.oldest = s
	}
	p.newest = s
	p.idle++
	if p.idle > p.capacity {
		surplus = p.oldest
		p.remove(surplus)
	}
	return surplus
}

func (p *Pool[K, C]) stackFor(key K) *stack {
	if of := p.stacks[key]; of != nil {
		return of
	}
	if len(p.stacks) > 2*p.idle+spareStacks {
		maps.DeleteFunc(p.stacks, func(_ K, of *stack) bool {
			of.removed = len(of.sockets) == 0
			return of.removed
		})
	}
	of := &stack{list: &p.list}
	p.stacks[key] = of
	return of
}

// remove reports whether nothing has happened to s while it was idle. It needs l.mu.
func (l *list) remove(s *Socket) bool {
	e := &s.entry
	sockets := e.stack.sockets
	at := len(sockets) - 1
	if sockets[at] != s {
		at = slices.Index(sockets, s)
	}
	e.stack.sockets = slices.Delete(sockets, at, at+1)
	if e.older != nil {
		e.older.entry.newer = e.newer
	} else {
		l.oldest = e.newer
	}
	if e.newer != nil {
		e.newer.entry.older = e.older
	} else {
		l.newest = e.older
	}
	e.conn, e.older, e.newer = nil, nil, nil
	l.idle--
	return s.Unpark()
}

// idleSocket is a Socket as a netio.ParkHandler.
type idleSocket Socket

func (idle *idleSocket) Unparked(_ *netio.Conn, event netio.Event) {
	s := (*Socket)(idle)
	l := s.entry.stack.list
	l.mu.Lock()
	lost := s.entry.conn != nil && (event != netio.Readable || !s.Clean() || !s.Park(s.entry.timeout, idle))
	if lost {
		l.remove(s)
	}
	l.mu.Unlock()
	if lost {
		s.Close()
		if l.lost != nil {
			l.lost()
		}
	}
}

// Drop closes the idle connections that are unwanted.
func (p *Pool[K, C]) Drop(unwanted func(C) bool) {
	var closing []*Socket
	p.mu.Lock()
	for s := p.oldest; s != nil; {
		next := s.entry.newer
		if unwanted(s.entry.conn.(C)) {
			p.remove(s)
			closing = append(closing, s)
		}
		s = next
	}
	p.mu.Unlock()
	for _, s := range closing {
		s.Close()
	}
}

// Close closes every idle connection, and any that is Put later.
func (p *Pool[K, C]) Close() {
	p.mu.Lock()
	p.capacity = 0
	p.mu.Unlock()
	p.Drop(func(C) bool { return true })
}

// Len is the number of idle connections. A nil pool has none.
func (p *Pool[K, C]) Len() int {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.idle
}
