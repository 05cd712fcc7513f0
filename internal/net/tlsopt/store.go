package tlsopt

import (
	"crypto/rand"
	"crypto/tls"
	"time"
)

// Store keeps sessions on the server's side.
type Store interface {
	Keep(id, session []byte, life time.Duration)
	// Find returns nil for a session that it has not.
	Find(id []byte) []byte
}

func newID() []byte {
	id := make([]byte, 32)
	_, _ = rand.Read(id) // never fails
	return id
}

// keepInStore stands in for session IDs, which crypto/tls has not. The client's ticket is only
// a random ID, so no key exists that would open recorded sessions later.
func (p Policy) keepInStore(config *tls.Config) {
	config.SessionTicketsDisabled = false
	config.WrapSession = func(_ tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		id := newID()
		encoded, err := session.Bytes()
		if err == nil {
			p.Store.Keep(id, encoded, p.SessionTimeout)
		}
		return id, err
	}
	config.UnwrapSession = func(id []byte, _ tls.ConnectionState) (*tls.SessionState, error) {
		session, _ := tls.ParseSessionState(p.Store.Find(id)) // nil means a full handshake
		return session, nil
	}
}
