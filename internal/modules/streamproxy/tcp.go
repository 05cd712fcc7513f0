package streamproxy

import (
	"errors"
	"io"
	"math"
	"sync"
	"syscall"
	"time"

	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// side is one end of a TCP relay.
type side interface {
	TryRead(p []byte) (int, error)
	WaitReadable() error
	Write(p []byte) (int, error)
	CloseWrite() error
}

// relay copies both ways, on two goroutines that hold a buffer only while they have bytes.
func (p *proxy) relay() {
	s, timeout := p.session, p.Choice.Timeouts.Read
	p.active.Store(int64(p.Elapsed()))
	idle := time.AfterFunc(math.MaxInt64, func() { p.checkIdle(timeout) })
	p.idle.Store(idle)
	idle.Reset(timeout)

	var upward sync.WaitGroup
	upward.Go(func() { p.copy(&p.up, s, p.Conn, clientLeft) })
	p.copy(&p.down, p.Conn, s, upstreamLeft)
	upward.Wait()
	p.end(upstreamLeft)
	p.idle.Swap(nil).Stop()

	switch {
	case !s.Informs():
	case p.cause == timedOut:
		s.Logf(errlog.Info, "connection timed out %s", errlog.Errno(syscall.ETIMEDOUT))
	case p.cause == shutDown:
		s.Logf(errlog.Info, "shutdown timeout")
	case p.cause == clientLeft:
		s.Infof("client disconnected%s", p.counts())
	default:
		s.Infof("upstream disconnected%s", p.counts())
	}
}

// checkIdle runs on the timer's goroutine, once for each timeout that passes.
func (p *proxy) checkIdle(timeout time.Duration) {
	if left := p.idleLeft(timeout); left <= 0 {
		p.end(timedOut)
	} else if timer := p.idle.Load(); timer != nil {
		timer.Reset(left)
	}
}

// copy relays one direction. left is the cause if from ends.
func (p *proxy) copy(d *direction, from, to side, left cause) {
	for {
		n, readErr, writeErr := p.forward(d, from, to)
		if writeErr != nil {
			// The direction that reads the broken connection ends the relay, after its last bytes.
			p.logFailure("send()", writeErr, left == clientLeft)
			return
		}
		if n == 0 && readErr == nil {
			readErr = from.WaitReadable()
		}
		if readErr != nil {
			p.logFailure("recv()", readErr, left == upstreamLeft)
			if !p.settings.halfClose || !errors.Is(readErr, io.EOF) || to.CloseWrite() != nil {
				p.end(left)
			}
			return
		}
	}
}

// forward passes on what has arrived, within the direction's rate.
func (p *proxy) forward(d *direction, from, to side) (n int, readErr, writeErr error) {
	limit := int64(maxBuffer)
	if d.rate > 0 {
		limit = p.awaitAllowance(d)
		if limit == 0 {
			return 0, netio.ErrInterrupted, nil
		}
	}
	pool := p.settings.buffers
	if d.bulk {
		pool = p.settings.bulkBuffers
	}
	buffer := pool.Get().(*[]byte)
	n, readErr = from.TryRead((*buffer)[:min(int64(len(*buffer)), limit)])
	d.bulk = d.rate == 0 && int64(n) >= p.settings.bufferSize
	if n > 0 {
		p.moved(d, n)
		var written int
		written, writeErr = to.Write((*buffer)[:n])
		d.written.Add(int64(written))
	}
	pool.Put(buffer)
	if d.rate > 0 && writeErr == nil {
		p.pause(d, int64(n))
	}
	return n, readErr, writeErr
}

func (p *proxy) logFailure(call string, err error, ofUpstream bool) {
	if netio.Errno(err) == 0 {
		return
	}
	if ofUpstream {
		p.session.Logf(errlog.Error, "%s failed %s", call, errlog.Errno(err))
	} else {
		p.session.Logf(errlog.Info, "%s failed %s", call, errlog.Errno(err))
	}
}
