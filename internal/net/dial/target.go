// Package dial opens outgoing connections by name or address, and tries a name's other
// addresses when one fails. It knows no protocol, and logs nothing.
package dial

import (
	"errors"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
)

// maxUnixPath is the room in sockaddr_un, less the final NUL.
const maxUnixPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// A Target is what to connect to: a name and a port or, if Name is empty, Addr.
type Target struct {
	Name string
	Port uint16
	Addr netio.Addr
}

// String gives the target as host:port or unix:path.
func (t Target) String() string {
	if t.Name == "" {
		return t.Addr.String()
	}
	return t.Name + ":" + strconv.Itoa(int(t.Port))
}

// IsUnix reports whether host names a Unix socket.
func IsUnix(host string) bool { return len(host) >= 5 && strings.EqualFold(host[:5], "unix:") }

// ParseTarget reads a host as nginx does: a name, an IPv4 address, an IPv6
// address in brackets, or unix:path. A port within host overrides port. An IPv6
// address without brackets, which Sentinel gives and nginx refuses, is accepted.
func ParseTarget(host string, port uint16) (Target, error) {
	t, problem := ReadTarget(host, port)
	if problem != "" {
		return t, errors.New(`failed to parse host name "` + host + `": ` + problem)
	}
	return t, nil
}

// ReadTarget is ParseTarget for callers that word their own error around the problem, such as "invalid port".
func ReadTarget(host string, port uint16) (t Target, problem string) {
	if IsUnix(host) {
		t.Addr.Path = host[5:]
		switch {
		case t.Addr.Path == "":
			problem = "no path in the unix domain socket"
		case len(t.Addr.Path) > maxUnixPath:
			problem = "too long path in the unix domain socket"
		}
		return t, problem
	}
	if strings.ContainsAny(host, "/?") {
		return t, "invalid host"
	}
	var ip netip.Addr
	name, portText, hasPort := strings.Cut(host, ":")
	if inner, ok := strings.CutPrefix(host, "["); ok {
		name, portText, ok = strings.Cut(inner, "]")
		portText, hasPort = strings.CutPrefix(portText, ":")
		if !ok || !hasPort && portText != "" {
			return t, "invalid host"
		}
		ip, _ = netip.ParseAddr(name)
		if name != "" && !ip.Is6() {
			return t, "invalid IPv6 address"
		}
	} else if strings.Contains(portText, ":") {
		ip, _ = netip.ParseAddr(host)
		if ip.IsValid() {
			name, hasPort = host, false
		}
	} else {
		ip = parseIPv4(name)
	}
	if hasPort {
		n, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || n == 0 {
			return t, "invalid port"
		}
		port = uint16(n)
	}
	switch {
	case name == "":
		return t, "no host"
	case ip.IsValid():
		return Target{Addr: netio.Addr{IP: netip.AddrPortFrom(ip, port)}, Port: port}, ""
	}
	return Target{Name: name, Port: port}, ""
}

// parseIPv4 allows leading zeros, as nginx does, and makes no error value for a name.
func parseIPv4(text string) netip.Addr {
	var octets [4]byte
	field, value, digits := 0, 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case c == '.' && field < 3 && digits > 0:
			field, value, digits = field+1, 0, 0
		case c-'0' < 10 && value*10+int(c-'0') <= 255:
			value, digits = value*10+int(c-'0'), digits+1
			octets[field] = byte(value)
		default:
			return netip.Addr{}
		}
	}
	if field < 3 || digits == 0 {
		return netip.Addr{}
	}
	return netip.AddrFrom4(octets)
}

// A Peer is the address that a connection went to, and how it was found.
type Peer struct {
	Addr netio.Addr
	// Answer is nil if the target was an address.
	Answer *resolver.Answer
}

// Report takes note of an error on an open connection. After a timeout or a
// reset, the next connect looks the name up afresh.
func (p Peer) Report(err error) {
	if p.Answer == nil || err == nil {
		return
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || netio.Errno(err) != 0 {
		p.Answer.Invalidate()
	}
}

// LeftBehind reports whether the peer's name, as of a newer answer, no longer
// has this address. Connections that were made by another name are not judged.
func (p Peer) LeftBehind(current *resolver.Answer) bool {
	return current != p.Answer && current.SameName(p.Answer) && current.Excludes(p.Addr.IP.Addr())
}
