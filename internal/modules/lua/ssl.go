package lua

import (
	"crypto/tls"
	"errors"
	"slices"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/modules/ssl"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/ngx/ssl"
	"gateway/internal/stream/streamcore"
)

// sslSettings are the handlers of a server's TLS handshakes.
type sslSettings struct{ clientHello, certificate, sessionFetch, sessionStore *handler }

var sslKey = config.NewSettings[sslSettings](nil)

// What the error log says of a handshake that a handler ended, in OpenSSL's words.
var (
	errClientHello = errors.New("callback failed")
	errCertificate = errors.New("cert cb error")
)

func sslDirectives() []config.Directive {
	const sessions = "Runs with `ssl_session_tickets off` up to TLS 1.2, which is then preferred unless `ssl_protocols` is given. " +
		"The client must support tickets: its ticket is the session's ID."
	rows := func(name string, in nginxconf.Context, note string, field func(*sslSettings) **handler) []config.Directive {
		list := handlerRows(name, in, func(s *config.Scope) **handler { return field(sslKey.Of(s)) })
		for i := 0; i < len(list) && note != ""; i++ {
			list[i] = config.Noted(list[i], nginxconf.Partial, note)
		}
		return list
	}
	const http, server = nginxconf.HTTP, nginxconf.HTTP | nginxconf.Server | streamcore.Anywhere
	return slices.Concat(
		rows("ssl_client_hello_by_lua", server, "", func(s *sslSettings) **handler { return &s.clientHello }),
		rows("ssl_certificate_by_lua", server, "Runs for resumed sessions too, and before the session is fetched.",
			func(s *sslSettings) **handler { return &s.certificate }),
		rows("ssl_session_fetch_by_lua", http, sessions, func(s *sslSettings) **handler { return &s.sessionFetch }),
		rows("ssl_session_store_by_lua", http, sessions, func(s *sslSettings) **handler { return &s.sessionStore }),
	)
}

func attachSSL(s *config.Scope) {
	c := sslKey.Of(s)
	if s.Kind&(nginxconf.Server|nginxconf.StreamServer) == 0 {
		return
	}
	if c.clientHello != nil {
		inbound.ServerOf(s).OnClientHello = func(h *inbound.Handshake) error {
			if !c.clientHello.shake(handshakeEnv(h), luahttp.SSLClientHello) {
				return errClientHello
			}
			return nil
		}
	}
	if c.certificate != nil || c.sessionFetch != nil || c.sessionStore != nil {
		inbound.ServerOf(s).OnCertificate = c.onCertificate
	}
}

func (c *sslSettings) onCertificate(h *inbound.Handshake) error {
	env := handshakeEnv(h)
	if !c.certificate.shake(env, luahttp.SSLCert) {
		return errCertificate
	}
	if c.sessionFetch == nil && c.sessionStore == nil {
		return nil
	}
	store := func() { c.sessionStore.shake(env, luahttp.SSLSessionStore) }
	fetch := func() {
		if !c.sessionFetch.shake(env, luahttp.SSLSessionFetch) {
			env.TLS.Session.State = nil // the handshake goes on, as a full one
		}
	}
	h.Edits = append(h.Edits, func(config *tls.Config) {
		if config.SessionTicketsDisabled && !ssl.ProtocolsStated(h.Server.Block) {
			env.TLS.PreferTLS12(config)
		}
		env.TLS.KeepSessions(config, store, fetch)
	})
	return nil
}

// handshakeEnv returns the surroundings that all the handlers of a handshake share.
func handshakeEnv(h *inbound.Handshake) *ngxssl.Env {
	env, ok := h.Conn.Script.(*ngxssl.Env)
	if !ok {
		env = ngxssl.Begin(h, machineOf(h.Server.Block).workerOf(h.Conn))
	}
	env.Block = h.Server.Block
	return env
}

// shake runs a handler of the handshake, if there is one, and reports whether it succeeded.
func (h *handler) shake(env *ngxssl.Env, phase *luart.Phase) bool {
	return h == nil || env.Run(phase, h.chunk)
}
