package ngxhttp

import (
	"sync"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
)

var (
	// responding are the phases that may send a response and read a body.
	responding = luahttp.ServerRewrite.Bit | luahttp.Rewrite.Bit | luahttp.Access.Bit | luahttp.PreContent.Bit | luahttp.Content.Bit
	// WithRequest are the phases that have a request.
	WithRequest = responding | luahttp.Set.Bit | luahttp.HeaderFilter.Bit | luahttp.BodyFilter.Bit | luahttp.Log.Bit | luahttp.Balancer.Bit
)

// Env is the surroundings of a request's handlers, and their ngxapi.Session.
type Env struct {
	ngxapi.Env
	luahttp.Exchange
	// printed is storage for the arguments of ngx.print.
	printed []byte
}

// An internal redirect forgets a request's Env, and ngx.ctx with it.
var requestEnvs = httpcore.NewLocal[Env]()

var spareEnvs = sync.Pool{New: func() any { return new(Env) }}

// RequestEnv returns the surroundings of a request's handlers. Before the first
// of them runs, the caller sets Worker if it is nil.
func RequestEnv(r *httpcore.Request) *Env {
	e := requestEnvs.Get(r)
	if e == nil {
		e = spareEnvs.Get().(*Env)
		e.Session, e.Request = e, r
		requestEnvs.Set(r, e)
		r.OnEnd((*envRelease)(e))
	}
	return e
}

type envRelease Env

// Clean implements httpcore.Cleaner. Its sockets have been closed by now, and have
// forgotten its address.
func (e *envRelease) Clean(*httpcore.Request) {
	if e.Release() && e.Reusable() {
		e.Reset()
		e.Exchange = luahttp.Exchange{}
		spareEnvs.Put((*Env)(e))
	}
}

// optionalEnv returns nil if the running task has no request.
func optionalEnv(L *lua.LState) *Env {
	e, _ := ngxapi.EnvOf(L).Session.(*Env)
	return e
}

// requestEnv is optionalEnv for a binding that needs a request.
func requestEnv(L *lua.LState) *Env {
	e := optionalEnv(L)
	if e == nil {
		if luart.TaskOf(L).Phase == luart.Init {
			lval.Error(L, "no request found")
		}
		lval.Error(L, "API disabled in the current context")
	}
	return e
}

// RequestOf returns the request of the running task, and raises an error if it has none.
func RequestOf(L *lua.LState) *httpcore.Request { return requestEnv(L).Request }

func exchangeOf(L *lua.LState) *luahttp.Exchange { return &requestEnv(L).Exchange }

// requestRow is the row of a function that works wherever there is a request.
func requestRow(name string, fn lua.LGFunction) ngxapi.Row {
	return ngxapi.Row{Name: name, Phases: WithRequest, OwnCheck: true, Fn: fn}
}

// respondingTask returns the task and exchange of a binding that may respond or wait for the client.
func respondingTask(L *lua.LState) (*luart.Task, *luahttp.Exchange) {
	return ngxapi.CheckPhase(L, responding), exchangeOf(L)
}

// respondingRow is the row of a function that calls respondingTask.
func respondingRow(name string, fn lua.LGFunction) ngxapi.Row {
	return ngxapi.Row{Name: name, Phases: responding, OwnCheck: true, Fn: fn}
}

// noted returns the row with a note for the docs.
func noted(row ngxapi.Row, note string) ngxapi.Row {
	row.Note = note
	return row
}

// raiseIf raises err, unless it is nil, and returns nothing from a binding.
func raiseIf(L *lua.LState, err error) int {
	if err != nil {
		lval.Error(L, err.Error())
	}
	return 0
}
