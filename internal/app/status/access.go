package status

import (
	"net"
	"strings"

	"gateway/internal/modules/process"
)

// openPaths are for any client. The rest show logged text, which can hold secrets.
var openPaths = []string{"/healthz", "/readyz", "/metrics"}

// trusts reports whether a client may read the page.
func (m *Monitor) trusts(client net.Addr) bool {
	if isLocal(client) {
		return true
	}
	if m.Dev != nil {
		return true // `gateway dev` leaves loopback only when --status says so
	}
	config := m.process.Config()
	return config != nil && process.Of(config).StatusPublic
}

// isLocal reports a client on loopback or on the Unix socket.
func isLocal(client net.Addr) bool {
	switch client := client.(type) {
	case *net.UnixAddr:
		return true
	case *net.TCPAddr:
		return client.IP.IsLoopback()
	}
	return false
}

// withoutDetails keeps only the names of scripts' conditions, since their reasons are often error messages.
func withoutDetails(reasons []string) []string {
	names := make([]string, len(reasons))
	for i, reason := range reasons {
		names[i], _, _ = strings.Cut(reason, ": ")
	}
	return names
}
