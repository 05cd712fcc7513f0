package moves

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"gateway/internal/net/netio"
)

// probeTimeout is how long an old address may take to connect, and to answer.
const probeTimeout = time.Second

// A condition is what has become of an old address.
type condition uint8

const (
	unknown condition = iota
	answering
	refusing
	frozen      // it takes connections and says nothing
	unreachable // it drops packets, or has no route
)

// probe sends PING and no password, since the address may be somebody else's by
// now. Any reply will do, as will the way in which a TLS server hangs up.
func probe(addr netip.AddrPort) condition {
	to, err := netio.Admit(netio.Addr{IP: addr}, false)
	if err != nil {
		return refusing
	}
	conn, err := net.DialTimeout("tcp", to.String(), probeTimeout)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return refusing
	} else if err != nil {
		return unreachable
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(probeTimeout))
	_, _ = io.WriteString(conn, "*1\r\n$4\r\nPING\r\n") // the read reports a failure
	if _, err := conn.Read(make([]byte, 64)); errors.Is(err, os.ErrDeadlineExceeded) {
		return frozen
	}
	return answering
}
