// Package ngxstream binds the parts of the ngx table that need a stream session, and runs a
// session's handlers. Whatever may wait on the client does so without the worker's lock.
package ngxstream

import (
	"errors"
	"os"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/luart"
	"gateway/internal/ngx/api"
	"gateway/internal/stream/streamcore"
	"gateway/internal/upstream/balance"
)

// The phases of a stream's session.
var (
	Content  = &luart.Phase{Name: "content", Context: "content_by_lua*", Bit: 1 << 3, Yields: true}
	Log      = &luart.Phase{Name: "log", Context: "log_by_lua*", Bit: 1 << 4}
	Preread  = &luart.Phase{Name: "preread", Context: "preread_by_lua*", Bit: 1 << 5, Yields: true}
	Balancer = &luart.Phase{Name: "balancer", Context: "balancer_by_lua*", Bit: 1 << 9}
)

// Phases lists those that run in the VMs of the stream block, other than a handshake's.
var Phases = []*luart.Phase{luart.Init, luart.InitWorker, Preread, Content, Balancer, Log, luart.Timer, luart.ExitWorker}

// CheckClientAbort is the key to lua_check_client_abort.
var CheckClientAbort = config.NewSettings[bool](nil)

// Env is the surroundings of a session's handlers, and their ngxapi.Session.
type Env struct {
	ngxapi.Env
	// Worker runs all of the session's Lua.
	Worker *luart.Worker
	// Choice is what the running balancer is to fill in.
	Choice *balance.Choice

	stream *streamcore.Session
	out    output
	task   luart.Ref // of the handler that may wait
	// socket is that of ngx.req.socket over TCP, and taken is set once either kind is made.
	socket       *ngxapi.TCPSocket
	taken, ended bool
	// consumed is set once the socket has been read.
	consumed bool
	// reading is set while a script reads from the client, and after such a read has failed.
	reading atomic.Bool
}

var envs streamcore.Local[Env]

// SessionEnv returns the surroundings of a session's handlers. Before the first of them
// runs, the caller sets Worker if it is nil.
func SessionEnv(s *streamcore.Session) *Env {
	e := envs.Get(s)
	if e == nil {
		e = &Env{stream: s, out: output{session: s}}
		e.Session = e
		envs.Set(s, e)
		s.OnEnd(func() { e.Release() })
	}
	return e
}

// Run calls a handler. When it returns, the handler's output has been sent.
func (e *Env) Run(phase *luart.Phase, chunk *luart.Chunk) luart.Result {
	s := e.stream
	call := &luart.Call{Phase: phase, Chunk: chunk, Log: s.Scope.Log, Source: s, Host: &e.Env}
	if !phase.Yields {
		return e.Worker.Run(call)
	}
	call.Begin = e.watch
	end := e.Worker.Run(call)
	s.Watch(nil)
	if s.Socket == nil {
		return end
	}
	s.Socket.OnHangup(nil)
	s.Socket.ClearReadInterrupt() // a light thread may have been killed in a read
	if err := e.out.wait(nil); errors.Is(err, os.ErrDeadlineExceeded) {
		s.LogReadFailure(err)
	}
	// What the socket read beyond the script's needs is for the peer, or the next phase.
	if e.socket != nil {
		s.Unread(e.socket.Consume(len(e.socket.Buffered())))
	}
	s.Socket.SetReadTimeout(0)
	s.Socket.SetWriteTimeout(0)
	return end
}

// watch stops the task if the session is cut off, or if its client leaves and that is checked.
func (e *Env) watch(t *luart.Task) {
	s, task := e.stream, t.Ref()
	e.task = task
	s.Watch(task.Abort)
	if s.Socket != nil && e.checksAbort() {
		s.Socket.OnHangup(func() {
			if !e.reading.Load() { // or the script learns of it from the read
				task.ClientGone()
			}
		})
	}
}

func (e *Env) checksAbort() bool { return *CheckClientAbort.Of(e.stream.Block()) }

// The codes of ngx.exit that are no status.
const (
	codeOK, codeAgain, codeDone, codeDeclined = 0, -2, -4, -5
)

// Handle runs a preread or content handler, and returns its phase's result.
func (e *Env) Handle(phase *luart.Phase, chunk *luart.Chunk) streamcore.Status {
	switch end := e.Run(phase, chunk); {
	case end.Outcome == luart.Returned:
		return streamcore.Next
	case end.Outcome != luart.Exited:
	case end.Code == codeOK || end.Code == codeDeclined:
		return streamcore.Next
	case end.Code > 0:
		return streamcore.Status(end.Code)
	}
	return streamcore.ServerError
}

// Balance runs a balancer, and returns Next or how the session ends.
func (e *Env) Balance(chunk *luart.Chunk, choice *balance.Choice) streamcore.Status {
	const codeBusy = -3
	e.Choice = choice
	switch end := e.Run(Balancer, chunk); {
	case end.Outcome == luart.Returned, end.Outcome == luart.Exited && end.Code == codeOK:
		return streamcore.Next
	case end.Outcome == luart.Exited && (end.Code == codeBusy || end.Code == codeDeclined):
		return streamcore.BadGateway
	}
	return streamcore.ServerError
}

// CurrentBlock implements ngxapi.Session.
func (e *Env) CurrentBlock() *config.Scope { return e.stream.Block() }

// Connection implements ngxapi.Session.
func (e *Env) Connection() *inbound.Connection { return e.stream.Conn }

// NotifyEnd implements ngxapi.Session.
func (e *Env) NotifyEnd() { e.stream.OnEnd(e.End) }

// Continues implements ngxapi.Session.
func (*Env) Continues(ngxapi.Session) bool { return false }

// IsSubrequest implements ngxapi.Session.
func (*Env) IsSubrequest() bool { return false }

// TimerContext implements ngxapi.Session.
func (e *Env) TimerContext() string {
	return ", client: " + e.stream.RemoteText + ", server: " + e.stream.Listener.String()
}

// InheritedCtx implements ngxapi.Session.
func (e *Env) InheritedCtx() *lua.LTable { return ngxapi.HandshakeCtx(e.stream.Conn, e.Worker) }

// CallTrace implements ngxapi.Session.
func (*Env) CallTrace() ngxapi.CallTrace { return nil }
