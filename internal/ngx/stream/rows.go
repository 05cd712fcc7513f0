package ngxstream

import (
	"errors"
	"os"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/upstream/balance"
)

var (
	// responding are the phases that may talk to the client.
	responding  = Preread.Bit | Content.Bit
	withSession = responding | Log.Bit | Balancer.Bit
)

// Rows returns this package's part of the API. handshakes are the phases of a TLS handshake.
func Rows(handshakes luart.Phases) []ngxapi.Row {
	exiting := responding | Balancer.Bit | luart.Timer.Bit | handshakes
	row := func(name string, fn lua.LGFunction) ngxapi.Row {
		return ngxapi.Row{Name: name, Phases: responding, OwnCheck: true, Fn: fn}
	}
	return append([]ngxapi.Row{
		ngxapi.ProxyRow("ngx.var", withSession,
			func(L *lua.LState) int {
				e := sessionEnv(L)
				return e.IndexVariable(L, e.stream, &e.stream.Values)
			},
			func(L *lua.LState) int {
				e := sessionEnv(L)
				return e.SetVariable(L, e.stream)
			}),
		{Name: "ngx.status", Phases: withSession, OwnCheck: true, Get: func(L *lua.LState) lua.LValue {
			return lval.Int(int(sessionEnv(L).stream.Status))
		}},
		row("ngx.print", func(L *lua.LState) int { return printArguments(L, "") }),
		row("ngx.say", func(L *lua.LState) int { return printArguments(L, "\n") }),
		row("ngx.flush", flush),
		row("ngx.eof", endOutput),
		row("ngx.on_abort", onAbort),
		row("ngx.req.socket", reqSocket),
		{Name: "ngx.req.start_time", Phases: withSession, OwnCheck: true, Fn: func(L *lua.LState) int {
			return lval.Return(L, lval.Number(float64(sessionEnv(L).stream.Conn.Start.UnixMilli())/1000))
		}},
		{Name: "ngx.exit", Phases: exiting, OwnCheck: true, Fn: func(L *lua.LState) int {
			code := lval.CheckInt(L, 1)
			if code == codeAgain || code == codeDone {
				return lval.Error(L, "bad argument to 'ngx.exit': does not accept NGX_AGAIN or NGX_DONE")
			}
			ngxapi.CheckPhase(L, exiting).Exit(code)
			return 0
		}},
	}, ngxapi.BalancerRows(Balancer,
		func(L *lua.LState) *balance.Choice { return sessionEnv(L).Choice },
		func(L *lua.LState) bool {
			return ngxapi.EnvOf(L).Session != nil && sessionEnv(L).stream.Upstream != nil
		})...)
}

func sessionEnv(L *lua.LState) *Env {
	e, ok := ngxapi.EnvOf(L).Session.(*Env)
	if !ok {
		ngxapi.CheckPhase(L, ^luart.Init.Bit&luart.AnyPhase)
		lval.Error(L, "API disabled in the current context")
	}
	return e
}

// outputEnv is sessionEnv for a binding that writes to a TCP client.
func outputEnv(L *lua.LState) *Env {
	ngxapi.CheckPhase(L, responding)
	e := sessionEnv(L)
	if e.stream.Socket == nil {
		lval.Error(L, "API disabled in the current context")
	}
	return e
}

const (
	seenEOF     = "seen eof"
	outputError = "nginx output filter error"
)

func printArguments(L *lua.LState, ending string) int {
	e := outputEnv(L)
	if e.ended {
		return lval.Fail(L, seenEOF)
	}
	buffer := ngxapi.NewSendBuffer()
	defer buffer.Release()
	buffer.Bytes = append(ngxapi.AppendPrinted(L, buffer.Bytes), ending...)
	if e.out.write(buffer.Bytes, ngxapi.SocketSettings.Of(e.Scope()).Send) != nil {
		return lval.Fail(L, outputError)
	}
	return lval.Return(L, lval.Int(1))
}

func flush(L *lua.LState) int {
	wait := lval.CheckCount(L, 0, 1, "attempt to pass %d arguments, but accepted 0 or 1") == 1 && lval.CheckBool(L, 1)
	e := outputEnv(L)
	idle, err := e.out.state()
	switch {
	case e.ended:
		return lval.Fail(L, seenEOF)
	case err != nil:
		return lval.Fail(L, outputError)
	case wait && idle != nil:
		err = e.awaitOutput(L, false)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return lval.Fail(L, "timeout")
	} else if err != nil {
		return lval.Fail(L, "client aborted")
	}
	return lval.Return(L, lval.Int(1))
}

func (e *Env) awaitOutput(L *lua.LState, solo bool) (err error) {
	stop := make(signal, 1)
	luart.TaskOf(L).Wait(luart.Wait{On: stop, Op: "send to the client", Long: true, Solo: solo}, func() { err = e.out.wait(stop) })
	return err
}

func endOutput(L *lua.LState) int {
	lval.CheckCount(L, 0, 0, "no argument is expected")
	e := outputEnv(L)
	if e.ended {
		return lval.Fail(L, seenEOF)
	}
	e.ended = true
	return lval.Return(L, lval.Int(1))
}

func onAbort(L *lua.LState) int {
	t := ngxapi.CheckPhase(L, responding)
	return ngxapi.OnAbort(L, t, sessionEnv(L).checksAbort())
}
