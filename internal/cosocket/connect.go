package cosocket

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"time"

	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
)

// A Request is one call of connect.
type Request struct {
	Settings *Settings
	Names    *resolver.Settings
	Pools    *Pools
	Host     string
	Port     uint16
	// Pool names the pool, if NamedPool is set; otherwise it is host:port.
	Pool      string
	NamedPool bool
	// PoolSize, if not zero, makes the pool now rather than at the first Keepalive.
	PoolSize int
	// Backlog, if Queue is set, is how many connects may wait once PoolSize
	// connections are open. It counts only for the call that makes the pool.
	Backlog int
	Queue   bool
	// Observer may be nil.
	Observer Observer
}

// A job is a blocking call that is rare enough to afford a context.
type job struct {
	run    func()
	cancel context.CancelFunc
}

func (j *job) Run()       { j.run() }
func (j *job) Interrupt() { j.cancel() }

func newJob(run func(ctx context.Context)) *job {
	ctx, cancel := context.WithCancel(context.Background())
	return &job{cancel: cancel, run: func() {
		defer cancel()
		run(ctx)
	}}
}

type label string

func (l label) String() string { return string(l) }

// Connect closes the socket if need be, and opens it on a pooled connection or
// a new one.
func (s *Socket) Connect(c Caller, req *Request) error {
	s.Close()
	s.settings, s.Patient = req.Settings, false
	err := s.connect(c, req)
	if err != nil {
		s.Close()
		c.Failed()
		s.observed.failed()
	}
	return err
}

func (s *Socket) connect(c Caller, req *Request) error {
	if fault := s.observe(req); fault != NoFault {
		return s.actOut(fault, req.Host)
	}
	pooled, turn, err := s.lease.acquire(req)
	if turn != nil {
		pooled, err = s.awaitTurn(c, turn, req)
	}
	if err != nil {
		return err
	}
	var answer *resolver.Answer
	if pooled != nil {
		s.open(pooled, pooled) // so that it is closed if the caller is stopped
		if pooled.peer.Answer != nil && req.Names.Follow {
			answer = s.follow(c, req)
		}
		if s.conn != nil {
			s.conn.reused++
			return nil
		}
	}
	target, err := dial.ParseTarget(req.Host, req.Port)
	if err != nil {
		return err
	}
	return s.dial(c, target, dial.Dialer{Names: req.Names, Answer: answer})
}

// follow asks the resolver about a pooled connection that the socket has just
// taken, and exchanges or closes it if the name has moved. A failed lookup
// leaves it alone, since nginx would have used it.
func (s *Socket) follow(c Caller, req *Request) *resolver.Answer {
	target, err := dial.ParseTarget(req.Host, req.Port)
	if err != nil || target.Name == "" {
		return nil
	}
	answer := req.Names.Cached(target.Name)
	if answer == nil {
		answer = s.lookUp(c, req.Names, target.Name)
	} else if answer == s.conn.peer.Answer && answer == s.lease.pool.judged.Load() {
		return answer
	}
	if kept := s.lease.refresh(s.detach(), answer); kept != nil {
		s.open(kept, kept)
	}
	return answer
}

func (s *Socket) lookUp(c Caller, names *resolver.Settings, name string) (answer *resolver.Answer) {
	s.wait(c, &s.connecting, Wait{Op: "resolve", Peer: label(name), Call: newJob(func(ctx context.Context) {
		answer, _ = names.LookupBriefly(c.Span().In(ctx), name)
	})})
	return answer
}

func (s *Socket) connectTimeout() time.Duration {
	return cmp.Or(s.Timeouts.Connect, s.settings.Connect)
}

func (s *Socket) awaitTurn(c Caller, turn *waiter, req *Request) (*conn, error) {
	where := dial.Target{Name: req.Host, Port: req.Port}
	timeout := time.NewTimer(s.connectTimeout())
	defer timeout.Stop()
	s.wait(c, &s.connecting, Wait{Op: "a turn to connect to", Peer: where, Call: newJob(func(ctx context.Context) {
		select {
		case <-turn.served:
		case <-timeout.C:
		case <-ctx.Done():
		}
	})})
	pooled, served := s.lease.leaveQueue()
	if !served {
		s.logError(c, "lua tcp socket queued connect timed out, when trying to connect to "+where.String())
		return nil, ErrTimeout
	}
	return pooled, nil
}

func (s *Socket) dial(c Caller, target dial.Target, dialer dial.Dialer) error {
	dialer.Options.Timeout = s.connectTimeout()
	if s.Local.IsValid() {
		dialer.Options.Local = netip.AddrPortFrom(s.Local, 0)
	}
	fresh, err := new(conn), error(nil)
	defer func() {
		if fresh.Conn != nil && s.conn != fresh {
			fresh.Close() // the caller was stopped just as it connected
		}
	}()
	s.wait(c, &s.connecting, Wait{Op: "connect to", Peer: target, Call: newJob(func(ctx context.Context) {
		fresh.Conn, fresh.peer, err = dialer.Dial(c.Span().In(ctx), target)
	})})
	if err != nil {
		return s.dialFailure(c, fresh.peer.Addr, err)
	}
	s.open(fresh, fresh)
	return nil
}

func (s *Socket) dialFailure(c Caller, addr netio.Addr, err error) error {
	if addr == (netio.Addr{}) {
		return err // the resolver's, which nginx does not log
	}
	reason := reasonFor(err)
	switch call := failedCall(err); {
	case errors.Is(reason, ErrTimeout):
		where := addr.String()
		if addr.IP.IsValid() {
			where = addr.IP.Addr().String() + ":" + itoa(addr.IP.Port())
		}
		s.logError(c, "lua tcp socket connect timed out, when connecting to "+where)
	case call == "bind":
		c.Log(errlog.Crit, "bind("+s.Local.String()+") failed "+errlog.Errno(err))
	case call != "connect":
		c.Log(errlog.Alert, call+"() failed "+errlog.Errno(err))
	case addr.IP.IsValid() && !errors.Is(err, syscall.ENETUNREACH):
		s.logError(c, "connect() failed "+errlog.Errno(err))
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENETUNREACH):
		c.Log(errlog.Error, "connect() to "+addr.String()+" failed "+errlog.Errno(err))
	default:
		c.Log(errlog.Crit, "connect() to "+addr.String()+" failed "+errlog.Errno(err))
	}
	return reason
}

// Keepalive closes the socket and leaves its connection in the pool for at most
// idle, or with no limit if that is zero. Size counts only if the pool is new.
func (s *Socket) Keepalive(idle time.Duration, size int) error {
	switch {
	case s.conn == nil || s.in.closed || s.out.closed || s.in.eof || s.conn.HungUp():
		return ErrClosed
	case len(s.Buffered()) > 0:
		return ErrUnreadData
	case !s.conn.Clean():
		s.Close()
		return ErrDubious
	}
	s.observed.kept(idle)
	s.lease.giveBack(s.detach(), idle, size)
	return nil
}

// Settings returns those that the socket was last opened with, or nil.
func (s *Socket) Settings() *Settings { return s.settings }

// Pooled reports whether the socket's pool exists already.
func (s *Socket) Pooled() bool { return s.lease.pool != nil }

func failedCall(err error) string {
	if failed, ok := errors.AsType[*os.SyscallError](err); ok {
		return failed.Syscall
	}
	return "connect"
}

func itoa(port uint16) string { return strconv.Itoa(int(port)) }
