package luatls

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"slices"
)

// idLength is that of a TLS session ID.
const idLength = 32

// Session is a TLS session on its way to or from a script's store.
type Session struct {
	ID    []byte
	State *tls.SessionState
}

// Restore takes what State.Bytes gave when the session was stored.
func (s *Session) Restore(serialized []byte) (err error) {
	s.State, err = tls.ParseSessionState(serialized)
	if err != nil {
		return errors.New("failed to de-serialize session")
	}
	return nil
}

// PreferTLS12 stops at TLS 1.2, as nginx 1.22 does by default, so that session
// handlers written for it still run. A script's choice of versions stands.
func (n *Negotiation) PreferTLS12(config *tls.Config) {
	if n.highest == 0 && config.MinVersion <= tls.VersionTLS12 && config.MaxVersion >= tls.VersionTLS12 &&
		slices.Contains(n.Hello.SupportedVersions, tls.VersionTLS12) {
		config.MaxVersion, n.lowest, n.highest = tls.VersionTLS12, config.MinVersion, tls.VersionTLS12
	}
}

// KeepSessions has store and fetch called with n.Session, where nginx would
// resume by session ID: up to TLS 1.2, with tickets off.
//
// crypto/tls has no session IDs. So the client gets a ticket that is only a
// random ID, and the session's secrets stay with the script as they would.
func (n *Negotiation) KeepSessions(config *tls.Config, store, fetch func()) {
	if !config.SessionTicketsDisabled || n.Version(config) >= tls.VersionTLS13 {
		return
	}
	var fetched []byte
	config.SessionTicketsDisabled = false
	config.UnwrapSession = func(ticket []byte, _ tls.ConnectionState) (*tls.SessionState, error) {
		if len(ticket) != idLength {
			return nil, nil
		}
		n.Session, fetched = &Session{ID: ticket}, ticket
		fetch()
		return n.Session.State, nil
	}
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		if state.DidResume {
			return fetched, nil
		}
		n.Session = &Session{ID: make([]byte, idLength), State: session}
		_, _ = rand.Read(n.Session.ID) // never fails
		store()
		return n.Session.ID, nil
	}
}
