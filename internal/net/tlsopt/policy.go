package tlsopt

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"time"
)

// Policy is the part of a server's TLS settings that it shares with the default
// server of its address. A server has one even if it has no certificate.
type Policy struct {
	Lowest, Highest uint16
	// VersionsStated is false if the versions are only ssl_protocols' default.
	VersionsStated bool
	Curves         []tls.CurveID
	SessionTimeout time.Duration
	// SessionContext differs between servers that may not resume each other's sessions.
	SessionContext [sha256.Size]byte
	// TicketKeys holds the keys of ssl_session_ticket_key, or is nil.
	TicketKeys *tls.Config
	// Store, which may be nil, keeps sessions when tickets are off.
	Store Store
}

// Bind makes sessions depend on one more thing, such as a certificate.
func (p *Policy) Bind(data []byte) {
	p.SessionContext = sha256.Sum256(append(p.SessionContext[:], data...))
}

// Under is the policy for a handshake that SNI took from the default server to this one.
// nginx settles versions, curves and sessions by the default server alone. Here a
// server's own directives count too, so that it is never looser than they ask.
func (p Policy) Under(def Policy) Policy {
	p.Lowest, p.Highest = max(p.Lowest, def.Lowest), min(p.Highest, def.Highest)
	if !p.VersionsStated || p.Lowest > p.Highest {
		p.Lowest, p.Highest = def.Lowest, def.Highest
	}
	p.SessionTimeout = min(p.SessionTimeout, def.SessionTimeout)
	if p.Curves == nil {
		p.Curves = def.Curves
	}
	if p.Store == nil {
		p.Store = def.Store
	}
	if p.TicketKeys == nil {
		p.TicketKeys = def.TicketKeys
	}
	return p
}

// A session's label is this version, its context, and its start in Unix milliseconds.
const labelVersion = 1

// GuardSessions has the configuration of one handshake resume only sessions of the
// same context that are younger than the timeout; others get a full handshake.
// keys seals the tickets unless the policy has keys, or config its own way to keep sessions.
// After the handshake, id returns the session's ID, which resumptions keep, or nil if it cannot be resumed.
func (p Policy) GuardSessions(config, keys *tls.Config, now func() time.Time) (id func() []byte) {
	if config.SessionTicketsDisabled && p.Store != nil {
		p.keepInStore(config)
	}
	if p.TicketKeys != nil {
		keys = p.TicketKeys
	}
	wrap, unwrap := config.WrapSession, config.UnwrapSession
	if wrap == nil {
		wrap, unwrap = keys.EncryptTicket, keys.DecryptTicket
	}
	prefix := append([]byte{labelVersion, byte(config.ClientAuth)}, p.SessionContext[:]...)
	var resumed, sessionID []byte
	config.UnwrapSession = func(ticket []byte, state tls.ConnectionState) (*tls.SessionState, error) {
		session, err := unwrap(ticket, state)
		if session == nil || len(session.Extra) == 0 {
			return nil, err
		}
		start, ok := bytes.CutPrefix(session.Extra[0], prefix)
		if !ok || len(start) != 8 || now().Sub(time.UnixMilli(int64(binary.BigEndian.Uint64(start)))) > p.SessionTimeout {
			return nil, nil
		}
		resumed, sessionID = session.Extra[0], bytes.Join(session.Extra[1:], nil)
		return session, nil
	}
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		// Up to TLS 1.2 a renewed ticket holds the same secret, so it must not live longer.
		label := resumed
		if !state.DidResume || state.Version >= tls.VersionTLS13 {
			label = binary.BigEndian.AppendUint64(bytes.Clone(prefix), uint64(now().UnixMilli()))
		}
		if !state.DidResume {
			sessionID = newID()
		}
		session.Extra = [][]byte{label, sessionID}
		return wrap(state, session)
	}
	return func() []byte { return sessionID }
}
