package ngxhttp

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/httpcore"
	"gateway/internal/ngx/api"
)

// CurrentBlock implements ngxapi.Session.
func (e *Env) CurrentBlock() *config.Scope { return e.Request.Block() }

// Connection implements ngxapi.Session.
func (e *Env) Connection() *inbound.Connection { return e.Request.Conn }

// NotifyEnd implements ngxapi.Session.
func (e *Env) NotifyEnd() { e.Request.OnEnd((*envEnd)(e)) }

type envEnd Env

// Clean implements httpcore.Cleaner.
func (e *envEnd) Clean(*httpcore.Request) { e.End() }

// Continues implements ngxapi.Session. An internal redirect gives a request a new Env.
func (e *Env) Continues(earlier ngxapi.Session) bool {
	other, ok := earlier.(*Env)
	return ok && other.Request == e.Request
}

// IsSubrequest implements ngxapi.Session.
func (e *Env) IsSubrequest() bool { return e.Request.IsSubrequest() }

// TimerContext implements ngxapi.Session.
func (e *Env) TimerContext() string {
	return ", client: " + e.Request.RemoteText + ", server: " + e.Request.Address.Spec.String()
}

// InheritedCtx implements ngxapi.Session, with the ngx.ctx of the TLS handshake.
func (e *Env) InheritedCtx() *lua.LTable {
	return ngxapi.HandshakeCtx(e.Request.Conn, e.Worker)
}

// CallTrace implements ngxapi.Session.
func (e *Env) CallTrace() ngxapi.CallTrace { return e.Request.Trace() }
