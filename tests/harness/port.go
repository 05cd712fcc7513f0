package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"testing"
)

// Ports come from below the ephemeral range, so no outgoing connection takes one.
// Each is claimed by listening on its twin, portCount higher, which holds between
// processes and users, and ends with the process.
const (
	firstPort = 12000
	portCount = 10000
)

// Port returns a port that is the test's own until it ends, for TCP and UDP on
// every loopback address.
func Port(t testing.TB) int {
	t.Helper()
	for range portCount {
		port := firstPort + rand.IntN(portCount)
		twin, err := net.Listen("tcp4", Addr(port+portCount))
		if err != nil {
			continue
		}
		if canBind(syscall.SOCK_STREAM, port) && canBind(syscall.SOCK_DGRAM, port) {
			t.Cleanup(func() { _ = twin.Close() })
			return port
		}
		_ = twin.Close()
	}
	t.Fatal("no free port")
	return 0
}

// Addr returns 127.0.0.1:port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Listening says whether a TCP connection to addr succeeds.
func Listening(addr string) bool {
	c, err := net.DialTimeout("tcp", addr, Patience)
	if err == nil {
		_ = c.Close()
	}
	return err == nil
}

// NeedLoopback skips the test where ip cannot be bound: macOS has only 127.0.0.1,
// and many containers lack ::1.
func NeedLoopback(t testing.TB, ip string) {
	t.Helper()
	l, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		t.Skipf("cannot listen on %s: %v", ip, err)
	}
	_ = l.Close()
}

// canBind holds off forks, or a child would keep the probe bound until its exec.
func canBind(kind, port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, kind, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(fd) }()
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port}) == nil
}
