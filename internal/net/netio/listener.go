package netio

import (
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// acceptPause is how long Accept rests after a failure. The connection stays in the
// backlog, so trying again at once would spin.
const acceptPause = 100 * time.Millisecond

// Listener accepts connections on its own duplicate of a listening socket. One
// goroutine may accept at a time.
type Listener struct {
	// OnError, if set before the first Accept, is told of failures that Accept
	// outlasts, such as running out of descriptors.
	OnError func(error)

	socket *Conn
	addr   Addr
}

var _ net.Listener = (*Listener)(nil)

// NewListener listens on a duplicate of source, such as an *os.File or a
// *net.TCPListener. The caller still owns source, and either may be closed first.
func NewListener(source syscall.Conn) (*Listener, error) {
	raw, err := source.SyscallConn()
	if err != nil {
		return nil, err
	}
	var l *Listener
	if failure := raw.Control(func(fd uintptr) { l, err = NewListenerFD(int(fd)) }); failure != nil {
		return nil, failure
	}
	return l, err
}

// NewListenerFD is NewListener for a bare descriptor.
func NewListenerFD(source int) (*Listener, error) {
	fd, err := unix.FcntlInt(uintptr(source), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	socket := &Conn{fd: fd}
	if err := socket.registerListener(); err != nil {
		return nil, err
	}
	l := &Listener{socket: socket, addr: socket.Local()}
	if l.addr.IP.IsValid() {
		// Accepted sockets inherit it, which saves each a system call.
		if err := socket.SetNoDelay(true); err != nil {
			_ = l.Close()
			return nil, os.NewSyscallError("setsockopt", err)
		}
	}
	return l, nil
}

// AcceptConn waits for the next connection. It fails only after Close, or if the
// socket is not listening.
func (l *Listener) AcceptConn() (*Conn, error) {
	for {
		if err := l.socket.wait(&l.socket.in); err != nil {
			return nil, err
		}
		c, err := l.acceptOnce()
		switch Errno(err) {
		case 0:
			return c, err
		case unix.EAGAIN, unix.EINTR, unix.ECONNABORTED:
		case unix.EINVAL, unix.ENOTSOCK, unix.EBADF:
			return nil, err
		default:
			if l.OnError != nil {
				l.OnError(err)
			}
			// A listening socket is never writable: this is a sleep that Close ends.
			_ = l.socket.waitFor(&l.socket.out, acceptPause)
		}
	}
}

func (l *Listener) acceptOnce() (*Conn, error) {
	if !l.socket.hold() {
		return nil, net.ErrClosed
	}
	l.socket.in.state.And(^ready)
	fd, sa, err := accept(l.socket.fd)
	l.socket.release()
	if err == unix.EAGAIN {
		return nil, err
	}
	l.socket.in.state.Or(ready)
	if err != nil {
		return nil, os.NewSyscallError("accept", err)
	}
	var remote netip.AddrPort
	if l.addr.IP.IsValid() {
		remote = addrOf(sa).IP
	}
	return newConn(fd, remote)
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	c, err := l.AcceptConn()
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close closes this duplicate. Others keep the socket and its backlog.
func (l *Listener) Close() error {
	if l.socket.hold() {
		l.socket.unregister()
		l.socket.release()
	}
	return l.socket.Close()
}

// Local is the address that the socket is bound to.
func (l *Listener) Local() Addr { return l.addr }

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return l.addr.standard() }
