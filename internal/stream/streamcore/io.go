package streamcore

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"gateway/internal/config/inbound"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// Datagrams is the client's side of a UDP session. Any goroutine may call its methods.
type Datagrams interface {
	// Arrived is signalled when Take may have something.
	Arrived() <-chan struct{}
	// Take returns the next datagram, if one is waiting.
	Take() ([]byte, bool)
	Send(p []byte) error
	// Detach has those that were not taken, and all later ones, begin another session.
	Detach()
}

// Ahead returns what has been read from the client and not consumed: in a UDP session, its
// first datagram.
func (s *Session) Ahead() []byte { return s.ahead }

var errPrereadFull = errors.New("preread buffer full")

// PrereadFailure returns the status with which an error of Preread ends the session.
func (s *Session) PrereadFailure(err error) Status {
	if errors.Is(err, errPrereadFull) {
		s.Logf(errlog.Error, "%v", err)
		return BadRequest
	}
	return OK
}

// Preread adds at least a byte to Ahead, within preread_buffer_size and preread_timeout.
func (s *Session) Preread() error {
	if s.prereadUntil.IsZero() {
		s.prereadUntil = time.Now().Add(s.Scope.Core.PrereadTimeout)
	}
	if s.Socket == nil {
		return io.EOF
	}
	return s.fill(int(s.Scope.Core.PrereadSize), s.prereadUntil)
}

// fill takes memory only once bytes have come, and in step with them.
func (s *Session) fill(limit int, until time.Time) error {
	const firstRead = 2 << 10
	have := len(s.ahead)
	if have >= limit {
		return errPrereadFull
	}
	_ = s.Socket.SetReadDeadline(until) // fails only once closed, as the read then does
	defer func() { _ = s.Socket.SetReadDeadline(time.Time{}) }()
	if s.secure == nil {
		if err := s.Socket.WaitReadable(); err != nil {
			return err
		}
	}
	s.ahead = slices.Grow(s.ahead, min(max(have, firstRead), limit-have))
	n, err := s.conn().Read(s.ahead[have:min(cap(s.ahead), limit)])
	s.ahead = s.ahead[:have+n]
	if n > 0 {
		return nil
	}
	return err
}

func (s *Session) conn() net.Conn {
	if s.secure != nil {
		return s.secure.Conn
	}
	return s.Socket
}

// Read waits for a TCP client's bytes. One goroutine may read while another writes.
func (s *Session) Read(p []byte) (int, error) {
	for {
		if n, err := s.TryRead(p); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		if err := s.WaitReadable(); err != nil {
			return 0, err
		}
	}
}

// TryRead is Read without the wait. It returns 0, nil when nothing has arrived.
func (s *Session) TryRead(p []byte) (n int, err error) {
	switch {
	case len(s.ahead) > 0:
		n = copy(p, s.ahead)
		s.ahead = s.ahead[n:]
		if len(s.ahead) == 0 {
			s.ahead = nil
		}
	case s.secure == nil:
		n, err = s.Socket.TryRead(p)
	default:
		s.secure.Under.Polling = true
		n, err = s.secure.Read(p)
		s.secure.Under.Polling = false
		if errors.Is(err, netio.ErrInterrupted) { // a real interrupt shows again in WaitReadable
			err = nil
		}
	}
	if n > 0 {
		s.Received.Add(int64(n))
	}
	return n, err
}

// WaitReadable waits for a TCP client, after TryRead has found nothing.
func (s *Session) WaitReadable() error { return s.Socket.WaitReadable() }

// Write sends all of p: to a UDP client, as one datagram.
func (s *Session) Write(p []byte) (n int, err error) {
	if s.Datagrams == nil {
		n, err = s.conn().Write(p)
	} else {
		err = s.Datagrams.Send(p)
		if err == nil {
			n = len(p)
		}
	}
	s.Sent.Add(int64(n))
	return n, err
}

// TryWrite sends what needs no wait, which under TLS is nothing.
func (s *Session) TryWrite(p []byte) (int, error) {
	if s.Datagrams != nil {
		return s.Write(p)
	} else if s.secure != nil {
		return 0, nil
	}
	n, err := s.Socket.TryWrite(p)
	s.Sent.Add(int64(n))
	return n, err
}

// CloseWrite tells a TCP client that no more will be sent.
func (s *Session) CloseWrite() error {
	if s.secure != nil {
		_ = s.secure.CloseWrite() // the socket's own failure, next, is the one that matters
	}
	return s.Socket.CloseWrite()
}

// Handshake puts all later reads and writes through TLS, and sets Conn.TLS.
func (s *Session) Handshake(timeout time.Duration) error {
	acceptor := &inbound.Acceptor[*Server]{
		Conn: s.Conn, Address: s.Address, Keys: s.TicketKeys,
		Protocols: func(server *Server) []string { return server.ALPN },
		Choose: func(server *Server, state *inbound.TLSState) ([]tls.Certificate, error) {
			s.Conn.TLS = state
			defer func() { s.Conn.TLS = nil }()
			return server.ChooseCertificates(s)
		},
	}
	_ = s.Socket.SetDeadline(time.Now().Add(timeout)) // fails only once closed, as the handshake then does
	defer func() { _ = s.Socket.SetDeadline(time.Time{}) }()
	secure, err := acceptor.Accept(s.Socket, s.ahead)
	s.secure, s.ahead = secure, nil
	return err
}

// Unread puts bytes that were read from a TCP client, and not used, back before the rest.
func (s *Session) Unread(p []byte) {
	s.ahead = slices.Concat(p, s.ahead)
	s.Received.Add(-int64(len(p)))
}
