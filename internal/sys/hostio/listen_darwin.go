package hostio

import "golang.org/x/sys/unix"

const tcpKeepIdle = unix.TCP_KEEPALIVE

// MakeTransparent needs Linux.
func MakeTransparent(int, bool) error { return unix.ENOPROTOOPT }
