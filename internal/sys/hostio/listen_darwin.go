package hostio

import "golang.org/x/sys/unix"

const tcpKeepIdle = unix.TCP_KEEPALIVE

// MakeTransparent needs Linux.
func MakeTransparent(int, bool) error { return unix.ENOPROTOOPT }

// KeepTransparency only calls setUser, since there is no right to keep.
func KeepTransparency(setUser func() error) error { return setUser() }
