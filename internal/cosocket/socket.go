// Package cosocket owns outgoing sockets as scripts see them: connecting,
// buffered reads, timeouts, TLS and keep-alive pools, with nginx's error strings
// and log lines. It asks the resolver before it uses a pooled connection, so
// that nothing stays with an address that a name has left. It knows nothing of
// Lua or HTTP.
package cosocket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"gateway/internal/net/netio"
	"gateway/internal/net/resp"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
)

// The texts of errors from a Socket are those that nginx gives to scripts.
var (
	ErrClosed         = errors.New("closed")
	ErrTimeout        = errors.New("timeout")
	ErrClientAborted  = errors.New("client aborted")
	ErrBusyConnecting = errors.New("socket busy connecting")
	ErrBusyReading    = errors.New("socket busy reading")
	ErrBusyWriting    = errors.New("socket busy writing")
	ErrUnreadData     = errors.New("unread data in buffer")
	ErrDubious        = errors.New("connection in dubious state")
	ErrBacklogFull    = errors.New("too many waiting connect operations")
	errOther          = errors.New("error")
)

// Settings are the lua_socket_* and lua_ssl_* directives of one scope. They are
// not modified once in use.
type Settings struct {
	Timeouts
	KeepaliveTimeout time.Duration
	BufferSize       int64
	PoolSize         int
	LogErrors        bool
	TLS              TLSSettings
}

// Timeouts limit connecting, and each wait to send or to read.
type Timeouts struct{ Connect, Send, Read time.Duration }

// A Caller is the script on whose behalf a socket works. Callers that share a
// socket take turns: only one runs at a time, except within Wait.
type Caller interface {
	// Wait calls w.Call.Run while other callers run. It panics, after Run has
	// returned, if the caller was stopped meanwhile.
	Wait(w Wait)
	// Log writes to the caller's error log.
	Log(level errlog.Level, message string)
	// Failed counts a call that failed.
	Failed()
	// Redis returns where the caller's Redis commands and errors are noted.
	Redis() *resp.Tally
	// Span returns the parent for the spans of lookups, or nil. It may be called within Wait.
	Span() *tracing.Span
}

// A Wait is a blocking call, described for the watchdog.
type Wait struct {
	Call interface {
		Run()
		// Interrupt makes Run return soon. It is called from another goroutine.
		Interrupt()
	}
	Op   string
	Peer fmt.Stringer // safe to use from any goroutine
	Long bool         // the wait is meant to be long
}

// A Stream is what a Socket reads and writes. One read and one write may be in
// progress together.
type Stream interface {
	io.ReadWriter
	fmt.Stringer
	SetReadTimeout(time.Duration)
	SetWriteTimeout(time.Duration)
	InterruptRead()
	InterruptWrite()
}

// A Socket is a buffered stream that a script holds: ngx.socket.tcp or the
// socket of a request. The zero value is closed.
type Socket struct {
	// Timeouts that are not zero override those of the settings.
	Timeouts Timeouts
	// Local, if valid, is the address to connect from.
	Local netip.Addr
	// Patient marks reads as meant to be long, as on a subscription.
	Patient bool

	settings *Settings
	stream   Stream // nil when closed
	conn     *conn  // the stream, unless that is a request's
	lease    lease
	observed *observation
	in       reader
	out      writer

	connecting bool
}

// Attach opens the socket on a stream that belongs to someone else.
func (s *Socket) Attach(stream Stream, settings *Settings) {
	s.open(stream, nil)
	s.settings, s.Patient = settings, true
}

func (s *Socket) open(stream Stream, c *conn) {
	s.stream, s.conn = stream, c
	s.in.closed, s.in.eof, s.out.closed = false, false, false
}

// IsOpen reports whether either direction can still be used.
func (s *Socket) IsOpen() bool { return s.CanRead() || s.CanWrite() }

// CanRead reports whether the socket is open for reading.
func (s *Socket) CanRead() bool { return s.stream != nil && !s.in.closed }

// CanWrite reports whether the socket is open for writing.
func (s *Socket) CanWrite() bool { return s.stream != nil && !s.out.closed }

// Busy returns why a call that needs those directions must not start, or nil.
func (s *Socket) Busy(read, write bool) error {
	switch {
	case s.connecting:
		return ErrBusyConnecting
	case read && s.in.busy:
		return ErrBusyReading
	case write && s.out.busy:
		return ErrBusyWriting
	}
	return nil
}

// Close closes the socket, if it is open. A call that is waiting on it fails.
func (s *Socket) Close() {
	if c := s.detach(); c != nil {
		c.Close()
	}
	s.lease.release()
}

func (s *Socket) detach() *conn {
	c := s.conn
	s.stream, s.conn = nil, nil
	if !s.in.busy {
		s.in.free()
	}
	return c
}

// Reused returns how often the connection has come out of a pool.
func (s *Socket) Reused() int {
	if s.conn == nil {
		return 0
	}
	return s.conn.reused
}

// wait makes a blocking call with a busy flag set. If the caller is stopped
// meanwhile, the socket is closed, since nobody knows how far the call got.
func (s *Socket) wait(c Caller, busy *bool, w Wait) {
	returned := false
	defer func() {
		*busy = false
		if !returned {
			s.Close()
		}
	}()
	*busy = true
	c.Wait(w)
	returned = true
}

func (s *Socket) logError(c Caller, message string) {
	if s.settings.LogErrors {
		c.Log(errlog.Error, message)
	}
}

// failure logs a failed read or write as nginx does, and returns the script's error.
func (s *Socket) failure(c Caller, err error, direction, call string) error {
	if s.conn != nil {
		s.conn.peer.Report(err)
	}
	reason := reasonFor(err)
	if reason != ErrTimeout || !s.Patient { //nolint:errorlint // reasonFor returns it bare
		c.Failed()
		s.observed.failed()
	}
	if errors.Is(reason, ErrTimeout) {
		s.logError(c, "lua tcp socket "+direction+" timed out")
	} else if level := errlog.Error; !errors.Is(reason, ErrClosed) && !errors.Is(reason, ErrClientAborted) {
		if s.conn == nil {
			level = errlog.Info // a client may leave when it likes
		}
		c.Log(level, call+" failed "+errlog.Errno(err))
	}
	return reason
}

// reasonFor reduces an error of the network to what a script is told.
func reasonFor(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	case errors.Is(err, ErrClientAborted):
		return ErrClientAborted
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed), errors.Is(err, netio.ErrInterrupted):
		return ErrClosed
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return errOther
}

// optionNames are the socket options that scripts may use.
var optionNames = map[string]struct{ level, name int }{
	"keepalive":   {syscall.SOL_SOCKET, syscall.SO_KEEPALIVE},
	"reuseaddr":   {syscall.SOL_SOCKET, syscall.SO_REUSEADDR},
	"tcp-nodelay": {syscall.IPPROTO_TCP, syscall.TCP_NODELAY},
	"sndbuf":      {syscall.SOL_SOCKET, syscall.SO_SNDBUF},
	"rcvbuf":      {syscall.SOL_SOCKET, syscall.SO_RCVBUF},
}

// Option returns the value of a socket option, after setting it if set is not nil.
func (s *Socket) Option(name string, set *int) (int, error) {
	option, ok := optionNames[name]
	if !ok {
		return 0, errors.New("unsupported option " + name)
	}
	if s.conn == nil {
		return 0, ErrClosed
	}
	if set != nil {
		if err := s.conn.SetOption(option.level, option.name, *set); err != nil {
			return 0, reasonFor(err)
		}
	}
	value, err := s.conn.Option(option.level, option.name)
	if err != nil {
		return 0, reasonFor(err)
	}
	return value, nil
}
