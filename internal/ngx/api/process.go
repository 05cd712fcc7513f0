package ngxapi

import (
	"cmp"
	"os"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// AgentID is the worker id of the privileged agent.
const AgentID = -2

func processRows() []Row {
	const module = "ngx.process"
	return []Row{
		{Module: module, Name: "version", Value: Constant(coreVersion)},
		{Module: module, Name: "type", Fn: processType},
		{Module: module, Name: "get_master_pid", Fn: func(L *lua.LState) int {
			return lval.Return(L, lval.Int(cmp.Or(EnvOf(L).Config().SupervisorPid, os.Getpid())))
		}},
		{
			Module: module, Name: "enable_privileged_agent", Phases: luart.Init.Bit, OwnCheck: true, Fn: enableAgent,
			Support: nginxconf.Partial, Note: "The agent is one more worker that takes no requests. It has the workers' user, not root.",
		},
		{
			Module: module, Name: "signal_graceful_exit",
			Fn: func(L *lua.LState) int {
				quit := EnvOf(L).Config().Quit
				if quit == nil {
					return lval.Error(L, "a single worker cannot exit: send HUP to get_master_pid() to replace them all")
				}
				quit()
				return 0
			},
			Support: nginxconf.Partial, Note: "Only under `master_process off`. Otherwise workers share one process, and a reload replaces them all.",
		},
	}
}

func processType(L *lua.LState) int {
	switch t := luart.TaskOf(L); {
	case !EnvOf(L).Config().Master:
		return lval.Return(L, lua.LString("single"))
	case t.Phase == luart.Init:
		return lval.Return(L, lua.LString("master"))
	case t.Worker().ID == AgentID:
		return lval.Return(L, lua.LString("privileged agent"))
	}
	return lval.Return(L, lua.LString("worker"))
}

func enableAgent(L *lua.LState) int {
	t := luart.TaskOf(L)
	if t.Phase != luart.Init {
		return lval.Fail(L, "API disabled in the current context")
	}
	if n, ok := L.Get(1).(lua.LNumber); lval.Truthy(L.Get(1)) && (!ok || n < 0) {
		return lval.Fail(L, "bad 'connections' argument: number expected and greater than 0")
	}
	// With lua_code_cache off, init_by_lua runs again in workers that have started.
	if t.Worker().ID < 0 {
		EnvOf(L).Config().Agent = true
	}
	return lval.Return(L, lua.LTrue)
}
