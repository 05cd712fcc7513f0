package ngxapi

import "gateway/internal/luart"

func threadRows() []Row {
	return []Row{
		{Name: "ngx.thread.spawn", Phases: luart.Yieldable, Fn: luart.Spawn},
		{Name: "ngx.thread.wait", Phases: luart.Yieldable, Fn: luart.WaitThreads},
		{Name: "ngx.thread.kill", Phases: luart.Yieldable, Fn: luart.KillThread},
		{Name: "ngx.run_worker_thread", Phases: luart.Yieldable, Fn: runWorkerThread},
	}
}
