// Package hostio is the one door to what may need privileges: listening
// sockets, log files, keys and temporary folders. It knows nothing of
// configuration, HTTP or Lua.
package hostio

import (
	"net/netip"
	"os"
	"time"
)

// Host opens things on behalf of a configuration. Errors keep their errno.
type Host interface {
	// Listen returns a bound, listening, non-blocking socket. Its error
	// is worded as nginx's: `bind() to 0.0.0.0:80 failed (98: Address already in use)`.
	Listen(spec ListenSpec) (*os.File, error)
	// OpenLog opens a file for appending, and creates it if it is missing.
	OpenLog(path string) (*os.File, error)
	// ReadFile reads a configuration file, certificate or key.
	ReadFile(path string) ([]byte, error)
	// Glob returns the sorted paths that match a shell pattern.
	Glob(pattern string) ([]string, error)
	// MakeDir creates a folder, unless it exists, that requests may write in.
	MakeDir(path string) error
	// Remove removes a Unix socket.
	Remove(path string) error
}

// ListenSpec is the socket that a listen directive asks for.
type ListenSpec struct {
	Addr netip.AddrPort
	// Path is set in place of Addr for a Unix socket.
	Path string
	// Datagram is UDP, or its like on a Unix socket.
	Datagram bool

	Backlog, ReceiveBuffer, SendBuffer int // 0 is the default
	ReusePort                          bool
	// Transparent accepts what a TPROXY rule diverts, so a connection's local address is any address.
	Transparent bool
	// DualStack is ipv6only=off.
	DualStack bool
	// KeepAlive is so_keepalive; its zero parameters are the system's.
	KeepAlive              bool
	KeepIdle, KeepInterval time.Duration
	KeepCount              int
}

// Key is the same for two specs that cannot both be bound.
func (s ListenSpec) Key() string {
	if s.Datagram {
		return s.String() + " udp"
	}
	return s.String()
}

// String is the address as nginx prints it.
func (s ListenSpec) String() string {
	if s.Path != "" {
		return "unix:" + s.Path
	}
	return s.Addr.String()
}
