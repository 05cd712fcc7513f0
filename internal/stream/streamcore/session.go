package streamcore

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Status is how a session ended, as $status gives it. From a handler, Next goes on.
type Status int

// The statuses.
const (
	Next        Status = 0
	OK          Status = 200
	BadRequest  Status = 400
	Forbidden   Status = 403
	ServerError Status = 500
	BadGateway  Status = 502
	Unavailable Status = 503
)

// Session is a client's TCP connection, or its datagrams from one address.
type Session struct {
	config.Values
	Conn    *inbound.Connection
	Address *Address
	Scope   *Scope
	// Listener is the address of the socket that it came by.
	Listener hostio.ListenSpec
	// Remote and RemoteText start as the connection's, and realip may replace them.
	Remote     netip.AddrPort
	RemoteText string

	// Either Socket or Datagrams is set.
	Socket    *netio.Conn
	Datagrams Datagrams
	// TicketKeys is for inbound.Acceptor.
	TicketKeys *tls.Config
	// Retired is closed when the configuration has been replaced, or a graceful stop begins.
	Retired <-chan struct{}

	// Action is what log lines say was being done.
	Action string
	// Upstream, if set, adds to the context of log lines.
	Upstream interface{ AppendLogContext(line []byte) []byte }
	// Status is set for the log phase.
	Status         Status
	Received, Sent atomic.Int64

	secure       *inbound.Secure
	ahead        []byte // read from the client, and not yet consumed
	prereadUntil time.Time
	locals       []local
	cleanups     []func()

	mu          sync.Mutex
	watcher     func()
	interrupted bool
}

// Start readies a session whose exported fields the transport has set.
func (s *Session) Start() {
	s.Scope, s.Remote, s.RemoteText = s.Address.Default.Scope, s.Conn.Remote, s.Conn.RemoteText
	s.Begin(s.Scope.Scope)
}

// Block implements config.Session.
func (s *Session) Block() *config.Scope { return s.Scope.Scope }

// ClientAddr implements config.Session.
func (s *Session) ClientAddr() netip.Addr { return s.Remote.Addr() }

// Connection implements inbound.Session.
func (s *Session) Connection() *inbound.Connection { return s.Conn }

// Client implements inbound.Session.
func (s *Session) Client() (netip.AddrPort, string) { return s.Remote, s.RemoteText }

// Logf writes to the error log in force, with the session's context.
func (s *Session) Logf(level errlog.Level, format string, args ...any) {
	if log := s.Scope.Log; log.Enabled(level) {
		log.Log(level, s, fmt.Sprintf(format, args...))
	}
}

// Informs reports whether Infof writes anything.
func (s *Session) Informs() bool { return s.Scope.Log.Enabled(errlog.Info) }

// Infof writes a line with the session's number and no context.
func (s *Session) Infof(format string, args ...any) {
	s.Scope.Log.Log(errlog.Info, numberOnly(s.Conn.Number), fmt.Sprintf(format, args...))
}

type numberOnly uint64

func (n numberOnly) LogNumber() uint64                 { return uint64(n) }
func (numberOnly) AppendLogContext(line []byte) []byte { return line }

// LogNumber implements errlog.Source.
func (s *Session) LogNumber() uint64 { return s.Conn.Number }

// AppendLogContext implements errlog.Source.
func (s *Session) AppendLogContext(line []byte) []byte {
	if s.Action != "" {
		line = append(append(line, " while "...), s.Action...)
	}
	line = fmt.Appendf(line, ", %sclient: %s, server: %s", s.LogPrefix(), s.RemoteText, s.Listener)
	if s.Upstream != nil {
		line = s.Upstream.AppendLogContext(line)
	}
	return line
}

// LogPrefix is "udp " or nothing, which nginx puts before "client" and "proxy".
func (s *Session) LogPrefix() string {
	if s.Datagrams != nil {
		return "udp "
	}
	return ""
}

// OnEnd has fn called after the log phase, latest first.
func (s *Session) OnEnd(fn func()) { s.cleanups = append(s.cleanups, fn) }

// Interrupt ends the session's waits, now and from now on. Any goroutine may call it.
func (s *Session) Interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupted = true
	if s.Socket != nil {
		_ = s.Socket.Close() // its users see the failure
	}
	if s.watcher != nil {
		s.watcher()
	}
}

// Watch has Interrupt call fn, which must not block, in place of any earlier one. It is
// called at once if that has happened. nil removes it.
func (s *Session) Watch(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher = fn
	if s.interrupted && fn != nil {
		fn()
	}
}

// Local is the key to what a module keeps for each session. It must be a package variable.
type Local[T any] struct{ _ byte } // with a size, so that two keys have two addresses

type local struct{ key, value any }

// Get returns the session's value, or nil.
func (k *Local[T]) Get(s *Session) *T {
	for _, l := range slices.Backward(s.locals) {
		if l.key == k {
			return l.value.(*T)
		}
	}
	return nil
}

// Set gives the session a value.
func (k *Local[T]) Set(s *Session, value *T) { s.locals = append(s.locals, local{k, value}) }
