package upstream

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
)

// connectError is a connection that could not be made, with the log line for it.
type connectError struct {
	error
	level errlog.Level
	text  string
}

func (e connectError) Error() string { return e.text }
func (e connectError) Unwrap() error { return e.error }

// connect chooses a peer and sets c.Conn.
func (c *Call) connect() error {
	u, address := c.Target.upstream, c.Target.address
	key := backend.Key{Addr: address.Addr, HTTP2: c.http2}
	var err error
	switch {
	case u != nil:
		key.Addr, err = c.pick(u)
	case address.Name == "":
		c.try().peer = c.nameOf(address.Addr)
	}
	if err != nil {
		return err
	}
	key.Local = c.choice.Local
	if c.choice.TLS {
		if c.Options.ssl.client == nil {
			c.Request.Logf(errlog.Error, "no trusted certificate to verify the upstream with")
			return ending(httpcore.Status(500))
		}
		c.secureKey(&key)
	}
	if u != nil && u.pool != nil {
		c.Conn = u.pool.Get(key)
		if c.Conn != nil {
			c.reused, c.try().connect = true, 0
			c.waitOn(c.Conn.Conn, nil)
			return nil
		}
	}
	if u == nil && address.Name != "" {
		err = c.dialName(address, key)
	} else {
		err = c.dial(key)
	}
	if err == nil && key.TLS != nil {
		err = c.handshake()
	}
	if err == nil {
		c.try().connect = time.Since(c.tryStart)
	}
	return err
}

func (c *Call) pick(u *Upstream) (netio.Addr, error) {
	if u.chooser != nil {
		if err := c.choose(u); err != nil {
			return netio.Addr{}, err
		}
		if choice := &c.choice; choice.Addr != (netio.Addr{}) {
			c.triesLeft += choice.MoreTries
			c.try().peer = c.nameOf(choice.Addr)
			return choice.Addr, nil
		}
	}
	c.peer = u.group.Pick(&c.search, c.tryStart)
	if c.peer == nil {
		c.try().peer = u.Name
		return netio.Addr{}, errNoPeer
	}
	c.try().peer = c.peer.Name
	return c.peer.Addr, nil
}

// nameOf is addr as text. A pooled call remembers the last, which is often the next too.
func (c *Call) nameOf(addr netio.Addr) string {
	if c.named.addr != addr {
		c.named.addr, c.named.text = addr, addr.String()
	}
	return c.named.text
}

func (o *Options) dialOptions(local netip.AddrPort, timeout time.Duration) netio.DialOptions {
	options := netio.DialOptions{Local: local, Timeout: timeout}
	if o.socketKeepalive || o.transparent {
		options.Control = func(fd int) error {
			if o.transparent && local.IsValid() {
				if err := makeTransparent(fd, local.Addr().Is6()); err != nil {
					return os.NewSyscallError("setsockopt", err)
				}
			}
			if !o.socketKeepalive {
				return nil
			}
			return os.NewSyscallError("setsockopt", syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1))
		}
	}
	return options
}

// route applies the redirections of `gateway dev`.
func route(s *config.Scope, addr netio.Addr) netio.Addr {
	if addr.IP.IsValid() {
		addr.IP = s.Names().Env.Route(addr.IP)
	}
	return addr
}

func (c *Call) dial(key backend.Key) error {
	socket, err := netio.StartDial(route(c.Request.Block(), key.Addr), c.Options.dialOptions(key.Local, 0))
	if err != nil {
		return c.dialFailed(err, " to "+c.try().peer)
	}
	c.Conn = backend.NewConn(socket, key, c.tryStart)
	c.waitOn(socket, nil)
	return c.dialFailed(socket.WaitConnected(c.choice.Timeouts.Connect), "")
}

// dialName connects to a name that variables gave, by the location's resolver.
func (c *Call) dialName(address dial.Target, key backend.Key) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.waitOn(nil, cancel)
	dialer := dial.Dialer{
		Names: c.Request.Scope.Names(), Options: c.Options.dialOptions(key.Local, c.choice.Timeouts.Connect),
		Skip: func(addr netip.AddrPort) bool { return slices.Contains(c.visited, addr) },
	}
	socket, peer, err := dialer.Dial(ctx, address)
	switch {
	case errors.Is(err, netio.ErrInterrupted):
		return err
	case errors.Is(err, dial.ErrNoAddress):
		c.try().peer = address.Name
		return errNoPeer
	case peer.Answer == nil:
		return c.lookupFailed(address.Name, err)
	}
	if len(c.visited) == 0 {
		c.setTries(len(peer.Answer.Addrs))
	}
	c.visited, c.try().peer = append(c.visited, peer.Addr.IP), peer.Addr.String()
	if err != nil {
		if dialer.Names.Follow {
			c.triesLeft = 1 // the dialer has been through every address
		}
		return c.dialFailed(err, "")
	}
	key.Addr, c.dialled = peer.Addr, peer
	c.Conn = backend.NewConn(socket, key, c.tryStart)
	c.waitOn(socket, nil)
	return nil
}

// lookupFailed ends the request. As in nginx, that was no try.
func (c *Call) lookupFailed(name string, err error) error {
	c.tries, c.triesMade = c.tries[:len(c.tries)-1], 0
	c.doing("")
	c.results().count(Unresolved)
	if _, none := errors.AsType[*resolver.NoResolverError](err); none {
		c.Request.Logf(errlog.Error, "no resolver defined to resolve %s", name)
	} else {
		c.Request.Logf(errlog.Error, "%v", err)
	}
	return ending(httpcore.Status(502))
}

func (c *Call) dialFailed(err error, to string) error {
	call, ok := errors.AsType[*os.SyscallError](err)
	if !ok {
		return err
	}
	if call.Syscall != "connect" {
		arguments := ""
		if call.Syscall == "bind" {
			arguments = c.choice.Local.Addr().String()
		}
		c.Request.Logf(errlog.Crit, "%s(%s) failed %s", call.Syscall, arguments, errlog.Errno(err))
		return ending(httpcore.Status(500))
	}
	level := errlog.Crit
	if to == "" || slices.Contains([]syscall.Errno{
		syscall.ECONNREFUSED, syscall.EAGAIN, syscall.ECONNRESET, syscall.ENETDOWN, syscall.ENETUNREACH,
		syscall.EHOSTDOWN, syscall.EHOSTUNREACH,
	}, netio.Errno(err)) {
		level = errlog.Error
	}
	return connectError{err, level, "connect()" + to + " failed " + errlog.Errno(err)}
}

func (c *Call) handshake() error {
	c.doing("SSL handshaking to upstream")
	certificate, err := c.Options.ssl.clientCertificate(c.Request.Scope.Config, c.Conn.Key.Identity)
	if err != nil {
		c.Request.Logf(errlog.Error, "%s", oneLine(err.Error()))
		return ending(httpcore.Status(500))
	}
	err = c.Conn.Handshake(certificate, c.choice.Timeouts.Connect)
	_, refused := errors.AsType[backend.CertificateError](err)
	switch {
	case err == nil || refused:
		return err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return connectError{err, errlog.Error, "peer closed connection in SSL handshake"}
	case netio.Errno(err) != 0:
		return connectError{err, errlog.Error, "peer closed connection in SSL handshake " + errlog.Errno(err)}
	}
	return connectError{err, errlog.Error, "SSL_do_handshake() failed (SSL: " + err.Error() + ")"}
}

// release gives the connection to the pool or closes it, and lets go of the peer.
func (c *Call) release(now time.Time) {
	u, wanted := c.Target.upstream, true
	if c.peer != nil {
		wanted, c.peer = u.group.Release(c.peer), nil
	}
	conn := c.Conn
	if conn == nil {
		return
	}
	_ = c.stopSender() // its failure shows in Reusable
	keep := !c.waitOn(nil, nil) && wanted && u != nil && (u.keepalive > 0 || c.choice.Keep) && c.sent && c.protocol.Reusable()
	c.Conn = nil
	if keep && u.pool != nil {
		limits := u.reuse
		if c.choice.Keep {
			limits = c.choice.Reuse
		}
		if (limits.Requests == 0 || conn.Requests < limits.Requests) && now.Sub(conn.Opened) <= u.lifetime && conn.Clean() {
			u.pool.Put(conn.Key, conn, limits.Idle)
			return
		}
	}
	conn.Close()
}
