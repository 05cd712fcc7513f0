package netio

import (
	"net"
	"os"
	"sync/atomic"
	"time"
)

// The bits of direction.state.
const (
	ready       uint32 = 1 << iota // the socket changed since the last system call
	hungUp                         // the peer will send no more; never cleared
	interrupted                    // until ClearInterrupt
	closed                         // by Close
	waiting                        // a goroutine is receiving from wake
	parked                         // Conn.parked may be set
)

// direction is the reading or the writing half of a Conn.
type direction struct {
	state    atomic.Uint32
	wake     chan struct{} // made by the first wait
	timeout  atomic.Int64  // a time.Duration, for each wait
	deadline atomic.Int64  // an instant
}

// instant is a reading of the monotonic clock. Zero means never.
type instant int64

var epoch = time.Now().Add(-time.Second)

func now() instant { return instant(time.Since(epoch)) }

// after is the instant d from now, or never if d is not positive or overflows.
func after(d time.Duration) instant {
	if d <= 0 {
		return 0
	}
	return max(now()+instant(d), 0)
}

func (t instant) passed() bool { return t != 0 && now() >= t }

func earliest(a, b instant) instant {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}

// signal sets bits, wakes the waiting goroutine, and returns the state before.
func (d *direction) signal(bits uint32) uint32 {
	for {
		state := d.state.Load()
		next := (state | bits) &^ waiting
		if next == state {
			return state
		}
		if d.state.CompareAndSwap(state, next) {
			if state&waiting != 0 {
				d.wake <- struct{}{}
			}
			return state
		}
	}
}

// failure is the reason, if any, why no call may proceed in this direction.
func (d *direction) failure() error {
	switch state := d.state.Load(); {
	case state&closed != 0:
		return net.ErrClosed
	case state&interrupted != 0:
		return ErrInterrupted
	case instant(d.deadline.Load()).passed():
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *Conn) wait(d *direction) error {
	return c.waitFor(d, time.Duration(d.timeout.Load()))
}

// waitFor returns nil once d is ready.
func (c *Conn) waitFor(d *direction, timeout time.Duration) error {
	var limit instant
	for {
		state := d.state.Load()
		if err := d.failure(); err != nil {
			return err
		}
		if state&(ready|hungUp) != 0 {
			return nil
		}
		if limit == 0 {
			limit = after(timeout)
		} else if limit.passed() {
			return os.ErrDeadlineExceeded
		}
		if d.wake == nil {
			d.wake = make(chan struct{}, 1)
		}
		if state&(interrupted|closed) == 0 && d.state.CompareAndSwap(state, state|waiting) {
			// The deadline is loaded after the flag is set, so a change is either
			// seen here or wakes us.
			c.wakeBy(earliest(limit, instant(d.deadline.Load())))
			<-d.wake
		}
	}
}

// wakeBy makes the timer fire at t or sooner. A timer left over from an earlier wait
// is nearly always sooner, so a busy connection touches its timer once per timeout
// period and not once per wait.
func (c *Conn) wakeBy(t instant) {
	if t == 0 || c.firesBy(t) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.firesBy(t) || c.users.Load()&closing != 0 {
		return
	}
	c.timerAt.Store(int64(t))
	if delay := time.Duration(t - now()); c.timer == nil {
		c.timer = time.AfterFunc(delay, c.timerFired)
	} else {
		c.timer.Reset(delay)
	}
}

func (c *Conn) firesBy(t instant) bool {
	at := instant(c.timerAt.Load())
	return at != 0 && at <= t
}

// timerFired wakes every waiter; those with time left set the timer again.
func (c *Conn) timerFired() {
	c.mu.Lock()
	c.timerAt.Store(0)
	c.mu.Unlock()
	c.in.signal(0)
	c.out.signal(0)
	c.expirePark()
}

func (c *Conn) stopTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
}

// SetReadTimeout limits each later wait for bytes, like nginx's timeouts; 0 is no
// limit. A wait that lasts longer returns os.ErrDeadlineExceeded, and leaves the
// connection usable. Deadlines apply as well.
func (c *Conn) SetReadTimeout(d time.Duration) { c.in.timeout.Store(int64(d)) }

// SetWriteTimeout is SetReadTimeout for each wait for room to write.
func (c *Conn) SetWriteTimeout(d time.Duration) { c.out.timeout.Store(int64(d)) }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	if err := c.in.setDeadline(t); err != nil {
		return err
	}
	return c.out.setDeadline(t)
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.in.setDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.out.setDeadline(t) }

func (d *direction) setDeadline(t time.Time) error {
	var at instant
	if !t.IsZero() {
		at = max(instant(t.Sub(epoch)), 1)
	}
	d.deadline.Store(int64(at))
	if d.signal(0)&closed != 0 {
		return net.ErrClosed
	}
	return nil
}

// Interrupt makes present and later reads and writes return ErrInterrupted, until
// ClearInterrupt. No bytes are lost.
func (c *Conn) Interrupt() {
	c.InterruptRead()
	c.InterruptWrite()
}

// InterruptRead is Interrupt for reads and for Park.
func (c *Conn) InterruptRead() {
	if c.in.signal(interrupted)&parked != 0 {
		c.unparkLater(Interrupted)
	}
}

// InterruptWrite is Interrupt for writes and for WaitConnected.
func (c *Conn) InterruptWrite() { c.out.signal(interrupted) }

// ClearInterrupt undoes Interrupt.
func (c *Conn) ClearInterrupt() {
	c.ClearReadInterrupt()
	c.ClearWriteInterrupt()
}

// ClearReadInterrupt undoes InterruptRead.
func (c *Conn) ClearReadInterrupt() { c.in.state.And(^interrupted) }

// ClearWriteInterrupt undoes InterruptWrite.
func (c *Conn) ClearWriteInterrupt() { c.out.state.And(^interrupted) }
