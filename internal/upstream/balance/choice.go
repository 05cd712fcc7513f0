package balance

import (
	"net/netip"
	"time"

	"gateway/internal/net/netio"
)

// Failure is how a try ended, in the words of ngx.balancer.
type Failure string

// The failures.
const (
	// Failed counts against the peer.
	Failed Failure = "failed"
	// Next does not: the reply was a 403 or 404.
	Next Failure = "next"
)

// Timeouts limit each wait on a peer.
type Timeouts struct{ Connect, Send, Read time.Duration }

// Reuse limits how long a connection is kept for later requests.
type Reuse struct {
	Idle     time.Duration
	Requests int // 0 is no limit
}

// Choice is what passes between the retry loop and a script that chooses peers. The
// loop fills in the first part before each try, and the script the rest.
type Choice struct {
	// LastFailure is empty on the first try.
	LastFailure Failure
	LastStatus  int
	// TriesAllowed is the most that MoreTries may be.
	TriesAllowed int

	// Addr is the peer. If it stays zero, the group's own method chooses.
	Addr netio.Addr
	// ServerName, if set, replaces the name for SNI and for verification.
	ServerName string
	MoreTries  int
	// Keep has the connection pooled within Reuse, even if the upstream has no keepalive.
	Keep  bool
	Reuse Reuse
	// Recreate has the request built again, to take in changed variables and headers.
	Recreate bool

	// These start as the location's settings, and last for the whole request.
	Timeouts Timeouts
	Local    netip.AddrPort
	TLS      bool
}
