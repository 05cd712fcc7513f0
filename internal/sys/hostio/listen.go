package hostio

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/errlog"
)

// defaultBacklog asks for the system's limit, to which the kernel cuts it.
const defaultBacklog = 65535

// Error is a failed system call, worded as nginx words it.
type Error struct {
	// Call is the text before "failed", such as `bind() to 0.0.0.0:80`.
	Call string
	Err  error
}

func (e *Error) Error() string { return e.Call + " failed " + errlog.Errno(e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Listen implements Host.
func (Direct) Listen(spec ListenSpec) (*os.File, error) {
	family, address := spec.sockaddr()
	kind := unix.SOCK_STREAM
	if spec.Datagram {
		kind = unix.SOCK_DGRAM
	}
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(family, kind, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, &Error{"socket() " + spec.String(), err}
	}
	if err := spec.open(fd, address); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), spec.String()), nil
}

// EveryAddress is the wildcard on which a DualStack socket takes both families, or IPv4's on a kernel without IPv6.
func EveryAddress() netip.Addr {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0)
	if err != nil {
		return netip.IPv4Unspecified()
	}
	_ = unix.Close(fd)
	return netip.IPv6Unspecified()
}

func (s ListenSpec) sockaddr() (family int, address unix.Sockaddr) {
	ip, port := s.Addr.Addr(), int(s.Addr.Port())
	switch {
	case s.Path != "":
		return unix.AF_UNIX, &unix.SockaddrUnix{Name: s.Path}
	case ip.Is4():
		return unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	v6 := &unix.SockaddrInet6{Addr: ip.As16(), Port: port}
	if ip.Zone() != "" {
		if link, err := net.InterfaceByName(ip.Zone()); err == nil {
			v6.ZoneId = uint32(link.Index)
		}
	}
	return unix.AF_INET6, v6
}

func (s ListenSpec) setOptions(fd int, unbound bool) error {
	ip, v6only := s.Path == "", 1
	tcp := ip && !s.Datagram
	if s.DualStack {
		v6only = 0
	}
	for _, o := range []struct {
		wanted             bool
		name               string
		level, option, set int
	}{
		{ip && unbound, "SO_REUSEADDR", unix.SOL_SOCKET, unix.SO_REUSEADDR, 1},
		{ip && s.ReusePort, "SO_REUSEPORT", unix.SOL_SOCKET, unix.SO_REUSEPORT, 1},
		{ip && unbound && !s.Addr.Addr().Is4(), "IPV6_V6ONLY", unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, v6only},
		{s.ReceiveBuffer > 0, "SO_RCVBUF", unix.SOL_SOCKET, unix.SO_RCVBUF, s.ReceiveBuffer},
		{s.SendBuffer > 0, "SO_SNDBUF", unix.SOL_SOCKET, unix.SO_SNDBUF, s.SendBuffer},
		{s.KeepAlive, "SO_KEEPALIVE", unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{tcp && s.KeepIdle > 0, "TCP_KEEPIDLE", unix.IPPROTO_TCP, tcpKeepIdle, int(s.KeepIdle / time.Second)},
		{tcp && s.KeepInterval > 0, "TCP_KEEPINTVL", unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, int(s.KeepInterval / time.Second)},
		{tcp && s.KeepCount > 0, "TCP_KEEPCNT", unix.IPPROTO_TCP, unix.TCP_KEEPCNT, s.KeepCount},
	} {
		if !o.wanted {
			continue
		}
		if err := unix.SetsockoptInt(fd, o.level, o.option, o.set); err != nil {
			return &Error{"setsockopt(" + o.name + ") " + s.String(), err}
		}
	}
	if s.Transparent {
		if err := MakeTransparent(fd, s.Addr.Addr().Is6()); err != nil {
			return &Error{"setsockopt(IP_TRANSPARENT) " + s.String(), err}
		}
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return &Error{"fcntl(O_NONBLOCK) " + s.String(), err}
	}
	return nil
}

func (s ListenSpec) open(fd int, address unix.Sockaddr) error {
	if err := s.setOptions(fd, true); err != nil {
		return err
	}
	err := unix.Bind(fd, address)
	if errors.Is(err, unix.EADDRINUSE) && s.Path != "" && removeAbandoned(s.Path) {
		err = unix.Bind(fd, address)
	}
	if err != nil {
		return &Error{"bind() to " + s.String(), err}
	}
	if s.Path != "" {
		if err := os.Chmod(s.Path, 0o666); err != nil {
			return &Error{`chmod() "` + s.Path + `"`, err}
		}
	}
	return s.listen(fd)
}

func (s ListenSpec) listen(fd int) error {
	if s.Datagram {
		return nil
	}
	if err := unix.Listen(fd, cmp.Or(s.Backlog, defaultBacklog)); err != nil {
		return &Error{"listen() to " + s.String(), err}
	}
	return nil
}

// removeAbandoned removes a Unix socket that a killed process left behind.
func removeAbandoned(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode()&os.ModeSocket == 0 {
		return false
	}
	c, err := net.Dial("unix", path)
	if err == nil {
		_ = c.Close()
	}
	return errors.Is(err, unix.ECONNREFUSED) && os.Remove(path) == nil
}
