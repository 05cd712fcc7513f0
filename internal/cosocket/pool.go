package cosocket

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/net/connpool"
	"gateway/internal/net/dial"
	"gateway/internal/net/resolver"
)

// Pools are the keep-alive pools of one worker. The zero value is ready.
type Pools struct {
	registry *Registry

	mu     sync.Mutex
	byKey  map[string]*pool
	closed bool
}

// A pool holds the idle connections for one key. As in nginx it lasts while it
// has a connection, idle or not, and keeps the limits that it was made with.
type pool struct {
	key     string
	target  dial.Target // for display: a pool's own name may hold a password
	size    int
	backlog int // or -1 for no limit on connections

	active int
	idle   *connpool.Pool[struct{}, *conn]
	queue  []*waiter
	// judged is an answer that every idle connection of its name agrees with.
	judged atomic.Pointer[resolver.Answer]
}

// A waiter is a connect in a pool's backlog.
type waiter struct {
	served chan struct{} // closed once it has a place
	conn   *conn         // that came with the place, or nil
}

// A lease is a socket's relation to its pool.
type lease struct {
	pools *Pools
	host  string
	name  string
	port  uint16
	named bool
	pool  *pool // in which the socket is active or waiting, or nil
	turn  *waiter
}

func (l *lease) appendKey(key []byte) []byte {
	switch {
	case l.named:
		return append(key, l.name...)
	case l.port == 0 && dial.IsUnix(l.host):
		return append(key, l.host...)
	}
	return strconv.AppendUint(append(append(key, l.host...), ':'), uint64(l.port), 10)
}

// findLocked returns the lease's pool. If there is none and size is not zero, it makes one.
func (l *lease) findLocked(size, backlog int) *pool {
	key := l.appendKey(make([]byte, 0, 128))
	p := l.pools.byKey[string(key)]
	if p == nil && size > 0 {
		p = l.pools.addLocked(string(key), size, backlog)
		p.target, _ = dial.ParseTarget(l.host, l.port) // a bad host never gets a connection
	}
	return p
}

// acquire takes an idle connection, or else a place for a new one, or else a
// place in the queue.
func (l *lease) acquire(req *Request) (*conn, *waiter, error) {
	*l = lease{pools: req.Pools, host: req.Host, port: req.Port, name: req.Pool, named: req.NamedPool}
	backlog := -1
	if req.Queue {
		backlog = req.Backlog
	}
	l.pools.mu.Lock()
	defer l.pools.mu.Unlock()
	p := l.findLocked(req.PoolSize, backlog)
	if p == nil {
		return nil, nil, nil
	}
	c := p.take()
	switch {
	case c != nil || p.backlog < 0 || p.active < p.size:
		p.active++
	case len(p.queue) >= p.backlog:
		return nil, nil, ErrBacklogFull
	default:
		l.turn = &waiter{served: make(chan struct{})}
		p.queue = append(p.queue, l.turn)
	}
	l.pool = p
	return c, l.turn, nil
}

// leaveQueue ends the wait for a turn, and reports whether it came.
func (l *lease) leaveQueue() (c *conn, served bool) {
	l.pools.mu.Lock()
	defer l.pools.mu.Unlock()
	turn := l.turn
	l.turn = nil
	if i := slices.Index(l.pool.queue, turn); i >= 0 {
		l.pool.queue = slices.Delete(l.pool.queue, i, i+1)
		l.pool = nil
		return nil, false
	}
	return turn.conn, true
}

// refresh closes the connections that answer has left behind, held among them,
// and returns one that is still good, or nil. Without an answer it only checks
// that held has survived the wait for DNS.
func (l *lease) refresh(held *conn, answer *resolver.Answer) *conn {
	l.pools.mu.Lock()
	defer l.pools.mu.Unlock()
	p := l.pool
	if answer != nil && p.judged.Swap(answer) != answer {
		p.idle.Drop(func(c *conn) bool { return !c.agrees(answer) })
	}
	if held.Quiet() && (answer == nil || held.agrees(answer)) {
		return held
	}
	held.Close()
	return p.take()
}

// agrees reports whether the connection may still be used, and if so takes
// answer as its own, which spares the next connect the comparison.
func (c *conn) agrees(answer *resolver.Answer) bool {
	if c.peer.LeftBehind(answer) {
		return false
	}
	if answer.SameName(c.peer.Answer) {
		c.peer.Answer = answer
	}
	return true
}

// release gives up the socket's place, which it has no connection for.
func (l *lease) release() {
	if l.turn != nil {
		if c, _ := l.leaveQueue(); c != nil {
			c.Close()
		}
	}
	if l.pool == nil {
		return
	}
	l.pools.mu.Lock()
	defer l.pools.mu.Unlock()
	l.pool.active--
	if l.pool.active < l.pool.size {
		l.pool.serve(nil)
	}
	l.pools.pruneLocked(l.pool)
	l.pool = nil
}

// giveBack passes c to a waiting connect, or leaves it idle.
func (l *lease) giveBack(c *conn, idleFor time.Duration, size int) {
	l.pools.mu.Lock()
	defer l.pools.mu.Unlock()
	p := l.pool
	l.pool = nil
	if p != nil {
		p.active--
	} else {
		p = l.findLocked(max(size, 1), -1)
	}
	if p.serve(c) {
		return
	}
	if l.pools.closed {
		c.Close()
	} else {
		p.idle.Put(struct{}{}, c, idleFor)
	}
	if c.peer.Answer != p.judged.Load() {
		p.judged.Store(nil)
	}
	l.pools.pruneLocked(p)
}

// serve gives a place, and c if it is not nil, to the first in the queue.
func (p *pool) serve(c *conn) bool {
	if len(p.queue) == 0 {
		return false
	}
	first := p.queue[0]
	p.queue[0], p.queue = nil, p.queue[1:]
	p.active++
	first.conn = c
	close(first.served)
	return true
}

// take returns the connection that was used last, or nil.
func (p *pool) take() *conn { return p.idle.Get(struct{}{}) }

func (ps *Pools) addLocked(key string, size, backlog int) *pool {
	p := &pool{key: key, size: size, backlog: backlog}
	p.idle = connpool.New[struct{}, *conn](size, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		ps.pruneLocked(p)
	})
	if ps.byKey == nil {
		ps.byKey = map[string]*pool{}
	}
	ps.byKey[key] = p
	return p
}

func (ps *Pools) pruneLocked(p *pool) {
	if p.active == 0 && p.idle.Len() == 0 && ps.byKey[p.key] == p {
		delete(ps.byKey, p.key)
	}
}

// Close closes the idle connections, and those that are given back later.
func (ps *Pools) Close() {
	ps.registry.remove(ps)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.closed = true
	for _, p := range ps.byKey {
		p.idle.Drop(func(*conn) bool { return true })
		ps.pruneLocked(p)
	}
}
