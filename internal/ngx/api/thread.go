package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/luart/offload"
)

func threadRows() []Row {
	return []Row{
		{Name: "ngx.thread.spawn", Phases: luart.Yieldable, Fn: luart.Spawn},
		{Name: "ngx.thread.wait", Phases: luart.Yieldable, Fn: luart.WaitThreads},
		{Name: "ngx.thread.kill", Phases: luart.Yieldable, Fn: luart.KillThread},
		{Name: "ngx.run_worker_thread", Phases: luart.Yieldable, Fn: runWorkerThread},
	}
}

// aliasCoroutines gives the coroutine table the names that it has in nginx, where
// libraries reach LuaJIT's own functions as coroutine._wrap and the like. Here
// one set serves every phase. isyieldable came later, so it is hidden from pairs.
func aliasCoroutines(L *lua.LState) {
	b := builder{L: L, root: L.G.Global}
	library := b.table([]string{"coroutine"})
	for _, name := range []string{"create", "wrap", "resume", "yield", "status"} {
		lval.SetString(library, "_"+name, lval.GetString(library, name))
		lval.SetString(library, "__"+name, lval.GetString(library, name))
	}
	b.add(Row{Name: "coroutine.isyieldable", Hidden: true, Value: Constant(lval.GetString(library, "isyieldable"))})
	lval.SetString(library, "isyieldable", lua.LNil)
}

func runWorkerThread(L *lua.LState) int {
	env := EnvOf(L)
	poolName, poolOK := lval.AsString(L.Get(1))
	module, moduleOK := lval.AsString(L.Get(2))
	function, functionOK := lval.AsString(L.Get(3))
	var problem string
	switch pool, scope := ConfigOf(env.Scope().Config).ThreadPools[poolName], env.Scope(); {
	case L.GetTop() < 3:
		problem = "expecting at least 3 arguments"
	case !poolOK:
		problem = "threadpool should be a string"
	case pool == nil:
		problem = "thread pool " + poolName + " not found"
	case !moduleOK:
		problem = "module name should be a string"
	case !functionOK:
		problem = "function name should be a string"
	default:
		return lval.Return(L, pool.Run(L, &offload.Call{
			Module: module, Function: function, Args: lval.Args(L)[3:],
			MaxVMs: ConfigOf(env.Scope().Config).ThreadVMs, Log: scope.Log, Host: &Env{Block: scope},
		})...)
	}
	return lval.Return(L, lua.LFalse, lua.LString(problem))
}

// OnAbort is ngx.on_abort. checked is lua_check_client_abort.
func OnAbort(L *lua.LState, t *luart.Task, checked bool) int {
	if !checked {
		return lval.Fail(L, "lua_check_client_abort is off")
	}
	if !t.OnAbort(L) {
		return lval.Fail(L, "duplicate call")
	}
	return lval.Return(L, lval.Int(1))
}
