package backend

import (
	"maps"
	"slices"
	"sync"
	"time"

	"gateway/internal/net/netio"
)

// Pool keeps idle connections. The one used last is given out first, and the one that
// has been idle longest makes room. A connection that the server closes, or sends
// anything on, is closed at once. It is safe for concurrent use.
type Pool struct {
	mu             sync.Mutex
	capacity       int
	shelves        map[Key]*shelf
	oldest, newest *Conn
	idle           int
	hits, misses   uint64
}

// shelf holds the idle connections of one key, oldest first. An empty one is kept for a
// while, since its connections are usually just out on requests.
type shelf struct {
	conns   []*Conn
	removed bool
}

// spareShelves is how many empty shelves a pool may have beyond one for each connection.
const spareShelves = 256

// NewPool returns a pool that keeps at most capacity connections.
func NewPool(capacity int) *Pool { return &Pool{capacity: capacity, shelves: map[Key]*shelf{}} }

// Get takes a connection out, or returns nil if the key has none.
func (p *Pool) Get(key Key) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := p.shelves[key]; s != nil && len(s.conns) > 0; {
		c := s.conns[len(s.conns)-1]
		p.remove(c)
		if c.Socket.Unpark() {
			p.hits++
			return c
		}
	}
	p.misses++
	return nil
}

// Put keeps c for at most idle, or with no limit if that is 0. It closes c if it cannot.
func (p *Pool) Put(c *Conn, idle time.Duration) {
	if !c.drained() {
		c.Close()
	} else if surplus := p.keep(c, idle); surplus != nil {
		surplus.Close()
	}
}

// keep returns the connection, if any, that has to be closed.
func (p *Pool) keep(c *Conn, idle time.Duration) (surplus *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.pool != p {
		c.pool, c.shelf = p, nil
	}
	if p.capacity == 0 || !c.Socket.Park(idle, (*idleConn)(c)) {
		return c
	}
	if c.shelf == nil || c.shelf.removed {
		c.shelf = p.shelfFor(c.Key)
	}
	c.shelf.conns = append(c.shelf.conns, c)
	c.idle, c.older = true, p.newest
	if p.newest != nil {
		p.newest.newer = c
	} else {
		p.oldest = c
	}
	p.newest = c
	p.idle++
	if p.idle > p.capacity {
		surplus = p.oldest
		p.remove(surplus)
		surplus.Socket.Unpark()
	}
	return surplus
}

func (p *Pool) shelfFor(key Key) *shelf {
	if s := p.shelves[key]; s != nil {
		return s
	}
	if len(p.shelves) > 2*p.idle+spareShelves {
		maps.DeleteFunc(p.shelves, func(_ Key, s *shelf) bool {
			s.removed = len(s.conns) == 0
			return s.removed
		})
	}
	s := new(shelf)
	p.shelves[key] = s
	return s
}

// remove needs p.mu.
func (p *Pool) remove(c *Conn) {
	conns := c.shelf.conns
	at := len(conns) - 1
	if conns[at] != c {
		at = slices.Index(conns, c)
	}
	c.shelf.conns = slices.Delete(conns, at, at+1)
	if c.older != nil {
		c.older.newer = c.newer
	} else {
		p.oldest = c.newer
	}
	if c.newer != nil {
		c.newer.older = c.older
	} else {
		p.newest = c.older
	}
	c.idle, c.older, c.newer = false, nil, nil
	p.idle--
}

// idleConn is a Conn as its socket's ParkHandler.
type idleConn Conn

func (idle *idleConn) Unparked(*netio.Conn, netio.Event) {
	c := (*Conn)(idle)
	c.pool.mu.Lock()
	if c.idle {
		c.pool.remove(c)
	}
	c.pool.mu.Unlock()
	c.Close()
}

// Drop closes the idle connections to addrs.
func (p *Pool) Drop(addrs []netio.Addr) {
	p.closeIf(func(c *Conn) bool { return slices.Contains(addrs, c.Key.Addr) })
}

// Close closes every idle connection, and any that is Put later.
func (p *Pool) Close() {
	p.mu.Lock()
	p.capacity = 0
	p.mu.Unlock()
	p.closeIf(func(*Conn) bool { return true })
}

func (p *Pool) closeIf(unwanted func(*Conn) bool) {
	var closing []*Conn
	p.mu.Lock()
	for c := p.oldest; c != nil; {
		next := c.newer
		if unwanted(c) {
			p.remove(c)
			c.Socket.Unpark()
			closing = append(closing, c)
		}
		c = next
	}
	p.mu.Unlock()
	for _, c := range closing {
		c.Close()
	}
}

// PoolInfo describes a pool at one moment.
type PoolInfo struct {
	Idle, Capacity int
	// Hits and Misses count the calls of Get that found a connection, and that found none.
	Hits, Misses uint64
}

// Snapshot describes the pool. A nil pool is empty.
func (p *Pool) Snapshot() PoolInfo {
	if p == nil {
		return PoolInfo{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return PoolInfo{Idle: p.idle, Capacity: p.capacity, Hits: p.hits, Misses: p.misses}
}
