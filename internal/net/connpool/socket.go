// Package connpool keeps outgoing connections between uses, for cosockets and upstreams
// alike. It opens none, and knows no protocol above TLS.
package connpool

import (
	"crypto/tls"
	"errors"
	"slices"
	"syscall"

	"gateway/internal/net/netio"
)

// A Socket is an outgoing connection, with or without TLS. A type that embeds it can be
// kept in a Pool. One goroutine may read while another writes.
type Socket struct {
	*netio.Conn
	tls    *tls.Conn
	noWait bool // makes the reads under TLS return at once
	entry  entry
}

func (s *Socket) socket() *Socket { return s }

// StartTLS puts all later reads and writes through TLS. The caller makes the handshake.
func (s *Socket) StartTLS(config *tls.Config) *tls.Conn {
	s.tls = tls.Client(underTLS{s.Conn, s}, config)
	return s.tls
}

// Encrypted reports whether StartTLS has been called. TryWrite must not be used then.
func (s *Socket) Encrypted() bool { return s.tls != nil }

// TLSState describes the handshake of an encrypted socket.
func (s *Socket) TLSState() tls.ConnectionState { return s.tls.ConnectionState() }

// Read waits for bytes and reads them.
func (s *Socket) Read(p []byte) (int, error) {
	if s.tls != nil {
		return s.tls.Read(p)
	}
	return s.Conn.Read(p)
}

// TryRead is Read without the wait. It returns 0, nil when nothing has arrived. TLS may hold
// bytes of its own, so call WaitReadable only when no more are due or TryRead has found none.
func (s *Socket) TryRead(p []byte) (int, error) {
	if s.tls == nil {
		return s.Conn.TryRead(p)
	}
	s.noWait = true
	n, err := s.tls.Read(p)
	s.noWait = false
	if errors.Is(err, errWouldWait) {
		err = nil
	}
	return n, err
}

// Write writes all of p.
func (s *Socket) Write(p []byte) (int, error) {
	if s.tls != nil {
		return s.tls.Write(p)
	}
	return s.Conn.Write(p)
}

// WriteBuffers writes all the buffers, in one system call if it can.
func (s *Socket) WriteBuffers(bufs ...[]byte) (int, error) {
	if s.tls == nil {
		return s.Conn.WriteBuffers(bufs...)
	}
	// Each write is a record and a system call, so the pieces are put together.
	return s.tls.Write(slices.Concat(bufs...))
}

// Clean reports whether the connection is open and has no data for its next user. It lets
// TLS take in what has arrived, such as a session ticket.
func (s *Socket) Clean() bool {
	if s.tls != nil {
		s.SetWriteTimeout(1) // a key update is answered, but must not block
		if n, err := s.TryRead(make([]byte, 1)); n > 0 || err != nil {
			return false
		}
	}
	return s.Quiet()
}

// Close closes the connection. As in nginx, TLS sends no close_notify, so it cannot block.
func (s *Socket) Close() { _ = s.Conn.Close() }

// errWouldWait is temporary, which crypto/tls takes to mean that reading can go on later.
var errWouldWait error = syscall.EAGAIN

// underTLS is the socket as crypto/tls reads it.
type underTLS struct {
	*netio.Conn
	owner *Socket
}

func (u underTLS) Read(p []byte) (int, error) {
	if !u.owner.noWait {
		return u.Conn.Read(p)
	}
	n, err := u.TryRead(p)
	if n == 0 && err == nil {
		err = errWouldWait
	}
	return n, err
}
