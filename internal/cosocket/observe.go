package cosocket

import (
	"os"
	"syscall"
	"time"

	"gateway/internal/net/dial"
	"gateway/internal/net/resolver"
)

// maxObserved bounds the bytes of one batch of commands that an Observer is shown.
const maxObserved = 64 << 10

// An Observer follows a caller's use of names, and can make its connects fail.
// It is never told about addresses that a script spells out.
type Observer interface {
	// Fault returns how a connect to the target is to fail, if at all.
	Fault(dial.Target) Fault
	// Answered is told that a Redis server has begun its reply to requests.
	Answered(link Link, requests []byte)
	// Failed is told that a connect, a send or a read has failed.
	Failed(dial.Target)
	// Kept is told that a connection has gone to a pool for that long, or for good if it is zero.
	Kept(dial.Target, time.Duration)
}

// A Link describes a connection that was made by name.
type Link struct {
	Target dial.Target
	Peer   dial.Peer
	Names  *resolver.Settings
	Reused bool
}

// A Fault is a failure that is acted out without using the network.
type Fault uint8

// The ways in which an address that a server has left can fail.
const (
	NoFault Fault = iota
	Refusal
	ConnectTimeout
	// ReadTimeout connects, drops what is sent, and has every read time out at once.
	ReadTimeout
)

// Err returns the error that a script is given for a fault other than NoFault.
func (f Fault) Err() error {
	if f == Refusal {
		return syscall.ECONNREFUSED
	}
	return ErrTimeout
}

// An observation is a socket's side of an Observer. A nil one does nothing.
type observation struct {
	Observer
	target dial.Target
	names  *resolver.Settings
	unread []byte // what has been sent since the last reply
}

// observe starts the observation of a connect, and returns the fault to act out.
func (s *Socket) observe(req *Request) Fault {
	s.observed = nil
	if req.Observer == nil || !req.Names.Follow || !req.Names.ReportMoves {
		return NoFault
	}
	target, problem := dial.ReadTarget(req.Host, req.Port)
	if problem != "" || target.Name == "" {
		return NoFault
	}
	fault := req.Observer.Fault(target)
	if fault == NoFault {
		s.observed = &observation{Observer: req.Observer, target: target, names: req.Names}
	}
	return fault
}

func (s *Socket) actOut(fault Fault, host string) error {
	if fault != ReadTimeout {
		return fault.Err()
	}
	s.open(silence{label(host)}, nil)
	return nil
}

func (o *observation) sent(c *conn, data []byte) {
	if o != nil && c.watcher.protocol != otherProtocol {
		o.unread = append(o.unread, data[:min(len(data), maxObserved-len(o.unread))]...)
	}
}

func (o *observation) received(c *conn) {
	if o != nil && len(o.unread) > 0 && c.watcher.protocol == redisProtocol && c.peer.Answer != nil {
		o.Answered(Link{o.target, c.peer, o.names, c.reused > 0}, o.unread)
		o.unread = o.unread[:0]
	}
}

func (o *observation) failed() {
	if o != nil {
		o.Failed(o.target)
	}
}

func (o *observation) kept(idle time.Duration) {
	if o != nil {
		o.Kept(o.target, idle)
	}
}

// silence is a connection to a server that has frozen.
type silence struct{ label }

func (silence) Read([]byte) (int, error)      { return 0, os.ErrDeadlineExceeded }
func (silence) Write(p []byte) (int, error)   { return len(p), nil }
func (silence) SetReadTimeout(time.Duration)  {}
func (silence) SetWriteTimeout(time.Duration) {}
func (silence) InterruptRead()                {}
func (silence) InterruptWrite()               {}
