// Package ngxssl binds ngx.ssl, its submodules and ngx.ocsp to luatls, and runs
// the handlers of a TLS handshake.
package ngxssl

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/inbound"
	"gateway/internal/luart"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/ngx/luatls"
)

// Env is the surroundings that all the handlers of a handshake share, and the
// source of their log lines.
type Env struct {
	ngxapi.Env
	TLS *luatls.Negotiation

	worker *luart.Worker
	phase  *luart.Phase
}

// Begin returns the Env of a handshake, which its connection keeps.
func Begin(h *inbound.Handshake, worker *luart.Worker) *Env {
	e := &Env{Env: ngxapi.Env{Lasting: true}, TLS: luatls.Begin(h), worker: worker}
	h.Conn.Script = e
	h.Edits = append(h.Edits, e.TLS.Apply)
	return e
}

// Run calls a handler, and reports whether it succeeded.
func (e *Env) Run(phase *luart.Phase, chunk *luart.Chunk) bool {
	e.phase = phase
	result := e.worker.Run(&luart.Call{Phase: phase, Chunk: chunk, Log: e.Block.Log, Source: e, Host: &e.Env})
	return result.Outcome == luart.Returned ||
		result.Outcome == luart.Exited && result.Code != luahttp.CodeError && result.Code < 300
}

// negotiationOf returns nil outside the ssl phases.
func negotiationOf(L *lua.LState) *luatls.Negotiation {
	if e, ok := luart.TaskOf(L).Source.(*Env); ok {
		return e.TLS
	}
	return nil
}

// CtxIn returns the handshake's ngx.ctx if it is a table of that worker's. After a
// reload it belongs to a worker of the old configuration.
func (e *Env) CtxIn(worker *luart.Worker) *lua.LTable {
	if worker != e.worker {
		return nil
	}
	return e.Ctx
}

// ConnectionClosed is called by the transport.
func (e *Env) ConnectionClosed() { e.Release() }

// LogNumber implements errlog.Source.
func (e *Env) LogNumber() uint64 { return e.TLS.Conn.Number }

// AppendLogContext implements errlog.Source.
func (e *Env) AppendLogContext(line []byte) []byte {
	server := e.TLS.Conn.LocalText
	if e.TLS.Conn.Local.IsValid() {
		server = e.TLS.Conn.Local.String()
	}
	return append(line, ", context: "+e.phase.Context+", client: "+e.TLS.Conn.RemoteText+", server: "+server...)
}
