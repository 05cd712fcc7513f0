package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

func workerRows() []Row {
	return []Row{
		{Name: "ngx.worker.exiting", Fn: func(L *lua.LState) int {
			return lval.Return(L, lval.Bool(luart.WorkerOf(L).Timers().Exiting()))
		}},
		{
			Name: "ngx.worker.pid", Fn: func(L *lua.LState) int { return lval.Return(L, lval.Int(luart.WorkerOf(L).Pid)) },
			Support: nginxconf.Partial, Note: "Workers share one process, so this is the id of one of its threads.",
		},
		{Name: "ngx.ctx", Phases: luart.AnyPhase &^ (luart.Init.Bit | luart.Thread.Bit), Get: getCtx, Set: setCtx},
		{Name: "ngx.get_phase", Fn: func(L *lua.LState) int {
			return lval.Return(L, StringCacheOf(L).Box(luart.TaskOf(L).Phase.Name))
		}},
		{Name: "ngx.get_raw_phase", Fn: rawPhase},
		{Name: "ngx._phase_ctx", Fn: rawPhase},
		{Name: "ngx.worker.pids", Fn: workerPids},
		{Name: "ngx.worker.count", Fn: func(L *lua.LState) int { return lval.Return(L, lval.Int(len(EnvOf(L).Config().Pids))) }},
		{Name: "ngx.worker.id", Fn: func(L *lua.LState) int {
			if id := luart.WorkerOf(L).ID; id >= 0 {
				return lval.Return(L, lval.Int(id))
			}
			return lval.Return(L, lua.LNil)
		}},
	}
}

// rawPhase gives the phase's bit, which is the same as in nginx.
func rawPhase(L *lua.LState) int { return lval.Return(L, lval.Int(int(luart.TaskOf(L).Phase.Bit))) }

func workerPids(L *lua.LState) int {
	var pids []lua.LValue
	all := EnvOf(L).Config().Pids
	for i := range all {
		pids = append(pids, lval.Int(int(all[i].Load())))
	}
	return lval.Return(L, lval.NewList(pids))
}
