package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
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
	b.add(Row{Name: "coroutine.isyieldable", Hidden: true, Value: constant(lval.GetString(library, "isyieldable"))})
	lval.SetString(library, "isyieldable", lua.LNil)
}
