package netio

import "time"

// Event is the reason why a parked connection woke.
type Event uint8

// The events that end Park.
const (
	// Readable means that bytes arrived or the peer hung up. Rarely there is nothing
	// after all, which Quiet tells.
	Readable Event = iota
	// TimedOut means that Park's timeout passed.
	TimedOut
	// Interrupted follows Interrupt or InterruptRead.
	Interrupted
	// Closed follows Close.
	Closed
)

// ParkHandler is told when a parked connection wakes.
type ParkHandler interface {
	// Unparked may run on the goroutine that polls for all connections, so it must
	// not wait: it starts a goroutine, or closes c under a brief lock.
	Unparked(c *Conn, event Event)
}

// Park watches an idle connection without a goroutine, for at most timeout, or with
// no limit if that is 0. It stands in for a read. It returns false, and does nothing,
// if c is already readable, interrupted or closed. Otherwise either a later Unpark
// returns true or h is called, once, and never from inside a call on c.
func (c *Conn) Park(timeout time.Duration, h ParkHandler) bool {
	until := after(timeout)
	for {
		if !c.Quiet() {
			return false
		}
		c.mu.Lock()
		state := c.in.state.Load()
		ok := state&(ready|hungUp|interrupted|closed) == 0 && c.in.state.CompareAndSwap(state, state|parked)
		if ok {
			c.parked, c.parkUntil = h, until
		}
		c.mu.Unlock()
		if ok {
			c.wakeBy(until)
			return true
		}
		if state&interrupted != 0 {
			return false
		}
	}
}

// Unpark takes a parked connection back. It returns false if the handler has been
// called or is about to be.
func (c *Conn) Unpark() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.takeParked() != nil
}

// takeParked needs c.mu.
func (c *Conn) takeParked() ParkHandler {
	h := c.parked
	c.parked, c.parkUntil = nil, 0
	c.in.state.And(^parked)
	return h
}

func (c *Conn) unparkNow(event Event) {
	c.mu.Lock()
	h := c.takeParked()
	c.mu.Unlock()
	if h != nil {
		h.Unparked(c, event)
	}
}

// unparkLater is for callers that may hold a lock which the handler takes.
func (c *Conn) unparkLater(event Event) {
	c.mu.Lock()
	h := c.takeParked()
	c.mu.Unlock()
	if h != nil {
		go h.Unparked(c, event)
	}
}

func (c *Conn) expirePark() {
	c.mu.Lock()
	until := c.parkUntil
	if !until.passed() {
		c.mu.Unlock()
		c.wakeBy(until)
		return
	}
	h := c.takeParked()
	c.mu.Unlock()
	h.Unparked(c, TimedOut)
}

// HungUp reports whether the peer is known to have closed or reset its side. Bytes
// that it sent before may still be unread. Outside Linux they hide the hang-up.
func (c *Conn) HungUp() bool { return c.in.state.Load()&hungUp != 0 }

// OnHangup has f called once when HungUp becomes true, or at once if it is. It
// replaces any earlier function; nil removes it. Like a ParkHandler, f must not wait.
func (c *Conn) OnHangup(f func()) {
	c.mu.Lock()
	c.onHangup = f
	c.mu.Unlock()
	if c.HungUp() {
		c.reportHangup()
	}
}

func (c *Conn) reportHangup() {
	c.mu.Lock()
	f := c.onHangup
	c.onHangup = nil
	c.mu.Unlock()
	if f != nil {
		f()
	}
}
