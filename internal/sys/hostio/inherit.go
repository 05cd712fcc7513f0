package hostio

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// MultiListener is a Host that may have several sockets for one address: under reuseport
// there is one for each worker, and each has connections of its own to accept.
type MultiListener interface {
	ListenAll(spec ListenSpec) ([]*os.File, error)
}

// ListenAll returns every socket that host has for spec. Use it for any spec that may have ReusePort.
func ListenAll(host Host, spec ListenSpec) ([]*os.File, error) {
	if multi, ok := host.(MultiListener); ok {
		return multi.ListenAll(spec)
	}
	file, err := host.Listen(spec)
	if err != nil {
		return nil, err
	}
	return []*os.File{file}, nil
}

// CloseAll closes the files that are not nil.
func CloseAll(files []*os.File) (err error) {
	for _, file := range files {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

// SpecOf returns the address and kind of a socket that another process opened.
func SpecOf(fd int) (spec ListenSpec, err error) {
	address, nameErr := unix.Getsockname(fd)
	kind, kindErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	err = cmp.Or(nameErr, kindErr)
	spec.Datagram = kind == unix.SOCK_DGRAM
	switch a := address.(type) {
	case *unix.SockaddrUnix:
		spec.Path = a.Name
	case *unix.SockaddrInet4:
		spec.Addr = netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		ip := netip.AddrFrom16(a.Addr)
		if a.ZoneId != 0 {
			if link, err := net.InterfaceByIndex(int(a.ZoneId)); err == nil {
				ip = ip.WithZone(link.Name)
			}
		}
		spec.Addr = netip.AddrPortFrom(ip, uint16(a.Port))
	default:
		err = cmp.Or[error](err, unix.EAFNOSUPPORT)
	}
	if err != nil {
		return spec, &Error{fmt.Sprintf("getsockname() of the inherited socket #%d", fd), err}
	}
	return spec, nil
}

// Adopt gives an inherited socket the options that can change once it is bound.
func (s ListenSpec) Adopt(fd int) error {
	if err := s.setOptions(fd, false); err != nil {
		return err
	}
	return s.listen(fd)
}
