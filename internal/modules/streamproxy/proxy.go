package streamproxy

import (
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/peers"
)

// proxy is one session's proxying.
type proxy struct {
	peers.Tries
	session  *streamcore.Session
	settings *settings
	// up is towards the peer, and down towards the client.
	up, down  direction
	datagrams dial.DatagramConn // in a UDP session

	// active is when bytes last moved, since the start of the try.
	active atomic.Int64
	idle   atomic.Pointer[time.Timer]
	// done is closed by end, which first sets cause.
	done  chan struct{}
	ended sync.Once
	cause cause
}

// direction is one way of a relay. Only its counts are used by other goroutines.
type direction struct {
	read, written, packets atomic.Int64
	// paused is set while a rate holds it back.
	paused atomic.Bool
	rate   int64
	// bulk is set if more bytes are likely to be waiting.
	bulk bool
}

// cause is why a relay ended.
type cause uint8

const (
	clientLeft cause = iota
	upstreamLeft
	timedOut
	shutDown
	complete // a UDP session has had its responses
)

func (c *settings) serve(s *streamcore.Session) streamcore.Status {
	p := &proxy{session: s, settings: c, done: make(chan struct{})}
	s.Upstream = p
	to := c.fixed
	if to == nil {
		chosen, err := parseDestination(c.pass.Eval(s))
		if err == nil {
			err = find(s.Scope.Config, &chosen)
		}
		if err != nil {
			s.Logf(errlog.Error, "%v", err)
			return streamcore.ServerError
		}
		to = &chosen
	}
	s.Watch(func() { p.end(shutDown) })
	p.Start(s, &c.Settings, to, c.secure && s.Datagrams == nil)
	defer p.finish()
	if status := p.connect(); status != streamcore.Next {
		return status
	}
	p.up.rate, p.down.rate = rate(s, c.uploadRate), rate(s, c.downloadRate)
	s.Action = "proxying connection"
	if s.Datagrams != nil {
		return p.relayDatagrams()
	}
	p.Succeed()
	p.relay()
	return streamcore.OK
}

func (p *proxy) finish() {
	p.Sent, p.Received = p.up.written.Load(), p.down.read.Load()
	p.Finish(nil)
}

// connect goes through the peers until one takes the session.
func (p *proxy) connect() streamcore.Status {
	s := p.session
	for {
		err := p.try()
		if err == nil {
			return streamcore.Next
		}
		if status, ok := errors.AsType[ending](err); ok {
			return streamcore.Status(status)
		}
		if fatal, ok := errors.AsType[peers.Fatal](err); ok {
			s.Logf(fatal.Level, "%s", fatal.Text)
			return streamcore.ServerError
		}
		if errors.Is(err, netio.ErrInterrupted) {
			return streamcore.OK
		}
		result, level, text := p.Diagnose(err, true)
		s.Logf(level, "%s", text)
		p.Fail(result, 0)
		if result == peers.NoPeer || !p.settings.nextUpstream || p.Left() == 0 || !p.InTime() {
			return streamcore.BadGateway
		}
		p.finish()
		p.up.written.Store(0)
	}
}

func (p *proxy) try() (err error) {
	s := p.session
	s.Action = "connecting to upstream"
	if err := p.Next(); err != nil {
		return err
	}
	var conn net.Conn
	if s.Datagrams != nil {
		p.datagrams, err = p.ConnectDatagram()
		conn = p.datagrams
	} else {
		err = p.connectTCP()
		if err == nil {
			conn = p.Conn.Conn
		}
	}
	if err == nil && s.Informs() {
		s.Infof("%sproxy %s connected to %s", s.LogPrefix(), conn.LocalAddr(), p.Current().Peer)
	}
	return err
}

func (p *proxy) connectTCP() error {
	if err := p.Connect(p.offer()); err != nil {
		return err
	}
	if !p.session.Scope.Core.NoDelay {
		_ = p.Conn.SetNoDelay(false) // a Unix socket has no such option
	}
	if p.settings.proxyProtocol != 0 {
		n, err := p.Conn.Write(p.proxyHeader())
		p.up.written.Add(int64(n))
		if err != nil {
			return err
		}
	}
	if !p.NeedsHandshake() {
		return nil
	}
	p.session.Action = "SSL handshaking to upstream"
	return p.Handshake()
}

func rate(s *streamcore.Session, t *config.Template) int64 {
	if t == nil {
		return 0
	}
	text := t.Eval(s)
	size, ok := conf.ParseSize(text)
	if !ok {
		if text != "" {
			s.Logf(errlog.Error, `invalid size "%s"`, peers.OneLine(text))
		}
		return 0
	}
	return size
}

// end stops the tries or the relay. Any goroutine may call it, and the first cause counts.
func (p *proxy) end(why cause) {
	p.ended.Do(func() {
		p.cause = why
		close(p.done)
		p.Interrupt()
		if socket := p.session.Socket; socket != nil {
			socket.Interrupt()
		}
	})
}

// moved notes that n bytes were read in a direction.
func (p *proxy) moved(d *direction, n int) {
	now := p.Elapsed()
	p.active.Store(int64(now))
	d.read.Add(int64(n))
	if d.packets.Add(1) == 1 && d == &p.down {
		p.Current().Header = now
	}
}

// idleLeft is how much of a timeout remains. Time that a rate held back does not count.
func (p *proxy) idleLeft(timeout time.Duration) time.Duration {
	if p.up.paused.Load() || p.down.paused.Load() {
		return max(timeout, time.Millisecond)
	}
	return timeout - (p.Elapsed() - time.Duration(p.active.Load()))
}

// allowance is how much may be read now, as nginx reckons it: a second's worth in advance.
func (p *proxy) allowance(d *direction) int64 {
	seconds := time.Now().Unix() - p.session.Conn.Start.Unix() + 1
	return int64(min(float64(d.rate)*float64(seconds), math.MaxInt64/2)) - d.read.Load()
}

// pause waits for as long as n bytes take at the direction's rate. It reports false if the relay has ended.
func (p *proxy) pause(d *direction, n int64) bool {
	delay := time.Duration(n*1000/d.rate) * time.Millisecond
	if delay == 0 {
		return true
	}
	d.paused.Store(true)
	defer d.paused.Store(false)
	select {
	case <-time.After(delay):
		p.active.Store(int64(p.Elapsed()))
		return true
	case <-p.done:
		return false
	}
}

// awaitAllowance returns how much may be read, or 0 if the relay has ended.
func (p *proxy) awaitAllowance(d *direction) int64 {
	for {
		left := p.allowance(d)
		if left > 0 {
			return left
		}
		if !p.pause(d, d.rate/1000+1-left) {
			return 0
		}
	}
}

// AppendLogContext is for streamcore.Session.Upstream.
func (p *proxy) AppendLogContext(line []byte) []byte {
	if try := p.Current(); try != nil && try.Peer != "" {
		line = append(append(append(line, `, upstream: "`...), try.Peer...), '"')
	}
	return append(line, p.counts()...)
}

func (p *proxy) counts() string {
	return fmt.Sprintf(", bytes from/to client:%d/%d, bytes from/to upstream:%d/%d",
		p.session.Received.Load(), p.session.Sent.Load(), p.down.read.Load(), p.up.written.Load())
}
