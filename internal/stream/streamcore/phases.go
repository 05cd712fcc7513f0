package streamcore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"gateway/internal/config/inbound"
	"gateway/internal/net/netio"
	"gateway/internal/net/proxyheader"
	"gateway/internal/sys/errlog"
)

// Phase is a step before a session's content.
type Phase uint8

// The phases, in order.
const (
	PostAccept Phase = iota
	PreAccess
	Access
	SSL
	Preread
	phaseCount
)

// Handler returns Next, or the status that ends the session.
type Handler func(*Session) Status

// Run serves the session, logs it and closes it.
func (s *Session) Run() {
	defer s.close()
	if s.Informs() {
		s.Infof("%sclient %s connected to %s", s.LogPrefix(), netio.Addr{IP: s.Remote}, s.Listener)
	}
	status := ServerError // unless serve returns
	s.guard(func() { status = s.serve() })
	s.Status = status
	s.guard(func() {
		for _, log := range s.Scope.loggers {
			log(s)
		}
	})
}

// guard keeps a fault in one session from ending the others.
func (s *Session) guard(fn func()) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Logf(errlog.Alert, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	fn()
}

func (s *Session) serve() Status {
	if s.Datagrams != nil {
		s.ahead, _ = s.Datagrams.Take()
		s.Received.Add(int64(len(s.ahead)))
	} else if s.Address.ProxyProtocol {
		if status := s.readProxyHeader(); status != Next {
			return status
		}
	}
	return s.runPhases()
}

func (s *Session) runPhases() Status {
	for phase := PostAccept; phase < phaseCount; phase++ {
		scope := s.Scope
		if status := s.runPhase(phase); status != Next {
			return status
		}
		// nginx skips the guards of a server that a name chose. Here both servers' apply.
		if s.Scope != scope {
			return s.runPhases()
		}
	}
	s.Action = ""
	if !s.Scope.Core.NoDelay && s.Socket != nil && s.Conn.Remote.IsValid() {
		_ = s.Socket.SetNoDelay(false) // a closed socket fails again below
	}
	return cmp.Or(s.Scope.Content(s), OK)
}

func (s *Session) runPhase(phase Phase) Status {
	scope := s.Scope
	s.Action = [phaseCount]string{"initializing session", "initializing session", "initializing session", "SSL handshaking", "prereading client data"}[phase]
	for _, handle := range scope.handlers[phase] {
		if status := handle(s); status != Next || s.Scope != scope {
			return status
		}
	}
	return Next
}

// ChooseServer moves the session to the server of a name from its TLS handshake, and reports
// whether that is another. The handler must then return, and the phases start again.
func (s *Session) ChooseServer(name string) bool {
	before := s.Scope
	if host, ok := inbound.NormalizeHost(name); ok {
		s.Scope = s.Address.Server(host, s).Scope
	}
	return s.Scope != before
}

func (s *Session) readProxyHeader() Status {
	s.Action = "reading PROXY protocol"
	until := time.Now().Add(s.Scope.Core.ProxyProtocolTimeout)
	for {
		header, err := proxyheader.Parse(s.ahead)
		if errors.Is(err, proxyheader.ErrIncomplete) {
			err = s.fill(proxyheader.MaxLength, until)
			if err == nil {
				continue
			} else if !errors.Is(err, io.EOF) {
				s.LogReadFailure(err)
				return OK
			}
			err = fmt.Errorf("broken header: %.107q", s.ahead)
		}
		if err != nil {
			s.Logf(errlog.Error, "%v", err)
			return BadRequest
		}
		if header.Source.IsValid() {
			s.Conn.Proxy = &inbound.ProxyHeader{Source: header.Source, Destination: header.Destination, TLVs: header.TLVs}
		}
		s.ahead = s.ahead[header.Length:]
		return Next
	}
}

// LogReadFailure reports a timeout or a system error, as nginx does for a client.
func (s *Session) LogReadFailure(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.Logf(errlog.Info, "client timed out %s", errlog.Errno(syscall.ETIMEDOUT))
	} else if netio.Errno(err) != 0 {
		s.Logf(errlog.Info, "recv() failed %s", errlog.Errno(err))
	}
}

// closeNotifyLimit bounds the wait to tell a TLS client that the connection is closing.
const closeNotifyLimit = 100 * time.Millisecond

func (s *Session) close() {
	for _, clean := range slices.Backward(s.cleanups) {
		s.guard(clean)
	}
	if s.secure != nil {
		s.Socket.ClearInterrupt()
		s.Socket.SetWriteTimeout(closeNotifyLimit)
		_ = s.secure.CloseWrite() // the client is being left anyway
	}
	if s.Socket != nil {
		_ = s.Socket.Close()
	}
	s.Conn.Closed(s.Scope.Config.Stats)
}
