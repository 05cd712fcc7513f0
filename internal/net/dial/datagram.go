package dial

import (
	"cmp"
	"net"
	"runtime"
	"syscall"

	"gateway/internal/net/netio"
)

// A DatagramConn is a connected UDP socket, or its like on a Unix socket.
type DatagramConn interface {
	net.Conn
	syscall.Conn
}

// Datagram opens a socket towards addr. It does not wait, so the timeout is not used.
func Datagram(addr netio.Addr, options netio.DialOptions) (DatagramConn, error) {
	addr, err := netio.Admit(addr, true)
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	network, address, control := "unixgram", addr.Path, options.Control
	if addr.IP.IsValid() {
		network, address = "udp", addr.IP.String()
		if options.Local.IsValid() {
			dialer.LocalAddr = net.UDPAddrFromAddrPort(options.Local)
		}
	} else if runtime.GOOS == "linux" {
		// An empty name has the kernel choose one, without which no reply could come.
		control = func(fd int) error { return syscall.Bind(fd, &syscall.SockaddrUnix{}) }
	}
	if control != nil {
		dialer.Control = func(_, _ string, raw syscall.RawConn) (err error) {
			failure := raw.Control(func(fd uintptr) { err = control(int(fd)) })
			return cmp.Or(failure, err)
		}
	}
	conn, err := dialer.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return conn.(DatagramConn), nil
}

// SendNow sends one datagram, and fails where it would have to wait. to is nil on a connected socket.
func SendNow(conn syscall.Conn, p []byte, to syscall.Sockaddr) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	failure := raw.Write(func(fd uintptr) bool {
		if to == nil {
			_, err = syscall.Write(int(fd), p)
		} else {
			err = syscall.Sendto(int(fd), p, 0, to)
		}
		return true
	})
	return cmp.Or(failure, err)
}
