package ngxapi

import (
	"sync"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/luahttp"
)

var (
	// responding are the phases that may send a response and read a body.
	responding = luahttp.ServerRewrite.Bit | luahttp.Rewrite.Bit | luahttp.Access.Bit | luahttp.PreContent.Bit | luahttp.Content.Bit
	// withRequest are the phases that have a request.
	withRequest = responding | luahttp.Set.Bit | luahttp.HeaderFilter.Bit | luahttp.BodyFilter.Bit | luahttp.Log.Bit | luahttp.Balancer.Bit
)

// RequestState is what the request-bound bindings keep between calls.
type RequestState struct {
	Exchange luahttp.Exchange

	strings *stringCache
	// printed is storage for the arguments of ngx.print.
	printed []byte
}

// An internal redirect forgets a request's Env, and ngx.ctx with it.
var requestEnvs = httpcore.NewLocal[Env]()

var spareEnvs = sync.Pool{New: func() any { return new(Env) }}

// RequestEnv returns the surroundings of a request's handlers. Before the first
// of them runs, the caller sets Exchange.Worker if it is nil.
func RequestEnv(r *httpcore.Request) *Env {
	e := requestEnvs.Get(r)
	if e == nil {
		e = spareEnvs.Get().(*Env)
		e.Request, e.Exchange.Request = r, r
		requestEnvs.Set(r, e)
		r.OnEnd((*envRelease)(e))
	}
	return e
}

type envRelease Env

// Clean implements httpcore.Cleaner. Its sockets have been closed by now, and have
// forgotten its address.
func (e *envRelease) Clean(*httpcore.Request) {
	e.ctxRoot.Release()
	if len(e.cleanups) == 0 && e.Exchange.Reusable() {
		*e = envRelease{RequestState: RequestState{printed: e.printed}, cleanups: e.cleanups}
		spareEnvs.Put((*Env)(e))
	}
}

// requestEnv is EnvOf for a binding that needs a request.
func requestEnv(L *lua.LState) *Env {
	t := luart.TaskOf(L)
	e := t.Host.(*Env)
	if e.Request == nil {
		if t.Phase == luart.Init {
			lval.Error(L, "no request found")
		}
		lval.Error(L, "API disabled in the current context")
	}
	return e
}

func requestOf(L *lua.LState) *httpcore.Request { return requestEnv(L).Request }

func exchangeOf(L *lua.LState) *luahttp.Exchange { return &requestEnv(L).Exchange }

// requestRow is the row of a function that works wherever there is a request.
func requestRow(name string, fn lua.LGFunction) Row {
	return Row{Name: name, Phases: withRequest, OwnCheck: true, Fn: fn}
}

// respondingTask returns the task and exchange of a binding that may respond or wait for the client.
func respondingTask(L *lua.LState) (*luart.Task, *luahttp.Exchange) {
	return CheckPhase(L, responding), exchangeOf(L)
}

// respondingRow is the row of a function that calls respondingTask.
func respondingRow(name string, fn lua.LGFunction) Row {
	return Row{Name: name, Phases: responding, OwnCheck: true, Fn: fn}
}

// noted returns the row with a note for the docs.
func noted(row Row, note string) Row {
	row.Note = note
	return row
}

// proxyRow is the row of an empty table whose members are computed, such as ngx.var.
func proxyRow(name string, phases luart.Phases, index, newIndex lua.LGFunction) Row {
	return Row{Name: name, Phases: phases, OwnCheck: true, Value: func(L *lua.LState) lua.LValue {
		t, metatable := lval.NewTable(0, 0), lval.NewTable(0, 2)
		lval.SetString(metatable, "__index", L.NewFunction(index))
		lval.SetString(metatable, "__newindex", L.NewFunction(newIndex))
		t.Metatable = metatable
		return t
	}}
}

// raiseIf raises err, unless it is nil, and returns nothing from a binding.
func raiseIf(L *lua.LState, err error) int {
	if err != nil {
		lval.Error(L, err.Error())
	}
	return 0
}

// textOf is tostring, quick for a string.
func textOf(L *lua.LState, v lua.LValue) string {
	if s, ok := v.(lua.LString); ok {
		return string(s)
	}
	return lval.ToString(L, v)
}
