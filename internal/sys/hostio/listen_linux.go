package hostio

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const tcpKeepIdle = unix.TCP_KEEPIDLE

// MakeTransparent lets a socket use an address that is not the machine's.
func MakeTransparent(fd int, ipv6 bool) error {
	if ipv6 {
		return unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_TRANSPARENT, 1)
	}
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_TRANSPARENT, 1)
}

// KeepTransparency calls setUser, which gives up root, and leaves every thread the one
// capability that MakeTransparent needs. Programs that the process starts do not get it.
func KeepTransparency(setUser func() error) error {
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0); errno != 0 {
		return &Error{"prctl(PR_SET_KEEPCAPS, 1)", errno}
	}
	if err := setUser(); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{{Effective: 1 << unix.CAP_NET_RAW, Permitted: 1 << unix.CAP_NET_RAW}}
	// unix.Capset would change one thread.
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return &Error{"capset(CAP_NET_RAW)", errno}
	}
	return nil
}
