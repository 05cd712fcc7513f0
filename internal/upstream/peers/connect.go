package peers

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
)

// Connect sets t.Conn to a pooled or a new TCP connection to the peer that Next chose.
// Only connections of the same protocol stand in for each other.
func (t *Tries) Connect(protocol *backend.Protocol) (err error) {
	u, key := t.to.Group, backend.Key{Addr: t.Addr, Local: t.Choice.Local, Protocol: protocol}
	if t.Choice.TLS {
		if t.settings.TLS == nil {
			return Fatal{500, errlog.Error, "no trusted certificate to verify the upstream with"}
		}
		key = t.settings.TLS.Secure(t.session, key, t.to.Host, t.Choice.ServerName)
	}
	if u != nil && u.pool != nil {
		t.Conn = u.pool.Get(key)
		if t.Conn != nil {
			t.reused, t.Current().Connect = true, 0
			t.waitOn(t.Conn.Conn, nil)
			return nil
		}
	}
	if u == nil && t.to.Dial.Name != "" {
		err = t.dialName(key)
	} else {
		err = t.dial(key)
	}
	if err == nil && key.TLS == nil {
		t.Current().Connect = t.Elapsed()
	}
	return err
}

func (t *Tries) dial(key backend.Key) error {
	socket, err := netio.StartDial(route(t.session.Block(), key.Addr), t.settings.dialOptions(key.Local, 0))
	if err != nil {
		return t.dialFailed(err, " to "+t.Current().Peer)
	}
	t.Conn = backend.NewConn(socket, key, t.began)
	t.waitOn(socket, nil)
	return t.dialFailed(socket.WaitConnected(t.Choice.Timeouts.Connect), "")
}

// dialName connects to a name that variables gave, by the block's resolver.
func (t *Tries) dialName(key backend.Key) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	t.waitOn(nil, cancel)
	dialer := dial.Dialer{
		Names: t.session.Block().Names(), Options: t.settings.dialOptions(key.Local, t.Choice.Timeouts.Connect),
		Skip: func(addr netip.AddrPort) bool { return slices.Contains(t.visited, addr) },
	}
	socket, peer, err := dialer.Dial(t.Span.In(ctx), t.to.Dial)
	switch {
	case errors.Is(err, netio.ErrInterrupted):
		return err
	case errors.Is(err, dial.ErrNoAddress):
		t.Current().Peer = t.to.Dial.Name
		return errNoPeer
	case peer.Answer == nil:
		return t.lookupFailed(err)
	}
	if len(t.visited) == 0 {
		t.allow(len(peer.Answer.Addrs))
	}
	t.visited, t.Current().Peer = append(t.visited, peer.Addr.IP), peer.Addr.String()
	if err != nil {
		if dialer.Names.Follow {
			t.left = 1 // the dialer has been through every address
		}
		return t.dialFailed(err, "")
	}
	key.Addr, t.dialled = peer.Addr, peer
	t.Conn = backend.NewConn(socket, key, t.began)
	t.waitOn(socket, nil)
	return nil
}

// lookupFailed ends the session. As in nginx, that was no try.
func (t *Tries) lookupFailed(err error) error {
	t.records, t.made = t.records[:len(t.records)-1], 0
	t.Count(Unresolved)
	if _, none := errors.AsType[*resolver.NoResolverError](err); none {
		return Fatal{502, errlog.Error, "no resolver defined to resolve " + t.to.Dial.Name}
	}
	return Fatal{502, errlog.Error, err.Error()}
}

func (t *Tries) dialFailed(err error, to string) error {
	call, ok := errors.AsType[*os.SyscallError](err)
	if !ok {
		return err
	}
	if call.Syscall != "connect" {
		arguments := ""
		if call.Syscall == "bind" {
			arguments = t.Choice.Local.Addr().String()
		}
		return Fatal{500, errlog.Crit, call.Syscall + "(" + arguments + ") failed " + errlog.Errno(err)}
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

// NeedsHandshake reports whether Connect has made a new connection that is to have TLS.
func (t *Tries) NeedsHandshake() bool { return !t.reused && t.Choice.TLS }

// Handshake starts TLS on t.Conn.
func (t *Tries) Handshake() error {
	certificate, err := t.settings.TLS.Certificate(t.session.Block().Config, &t.Conn.Key)
	if err != nil {
		return Fatal{500, errlog.Error, OneLine(err.Error())}
	}
	err = t.Conn.Handshake(certificate, t.Choice.Timeouts.Connect)
	_, refused := errors.AsType[backend.CertificateError](err)
	switch {
	case err == nil:
		t.Current().Connect = t.Elapsed()
		return nil
	case refused:
		return err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return connectError{err, errlog.Error, "peer closed connection in SSL handshake"}
	case netio.Errno(err) != 0:
		return connectError{err, errlog.Error, "peer closed connection in SSL handshake " + errlog.Errno(err)}
	}
	return connectError{err, errlog.Error, "SSL_do_handshake() failed (SSL: " + err.Error() + ")"}
}

// Interrupt ends the wait for a lookup or a connection, and every later one of the pass.
// Any goroutine may call it.
func (t *Tries) Interrupt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.interrupted = true
	if t.socket != nil {
		t.socket.Interrupt()
	}
	if t.cancel != nil {
		t.cancel()
	}
}

// waitOn says what Interrupt is to end from now on, and reports whether it has been called.
func (t *Tries) waitOn(socket *netio.Conn, cancel context.CancelFunc) (interrupted bool) {
	t.mu.Lock()
	t.socket, t.cancel, interrupted = socket, cancel, t.interrupted
	t.mu.Unlock()
	if interrupted {
		t.Interrupt()
	}
	return interrupted
}

// ConnectDatagram is Connect for UDP. The caller owns the socket.
func (t *Tries) ConnectDatagram() (dial.DatagramConn, error) {
	if t.to.Group == nil && t.to.Dial.Name != "" {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		t.waitOn(nil, cancel)
		answer, err := t.session.Block().Names().Lookup(ctx, t.to.Dial.Name)
		if ctx.Err() != nil {
			return nil, netio.ErrInterrupted
		} else if err != nil {
			return nil, t.lookupFailed(err)
		}
		t.use(netio.Addr{IP: netip.AddrPortFrom(answer.Addrs[rand.N(len(answer.Addrs))], t.to.Dial.Port)})
		t.dialled = dial.Peer{Addr: t.Addr, Answer: answer}
	}
	conn, err := dial.Datagram(route(t.session.Block(), t.Addr), t.settings.dialOptions(t.Choice.Local, 0))
	if err == nil {
		t.Current().Connect = t.Elapsed()
	}
	return conn, t.dialFailed(err, " to "+t.Current().Peer)
}
