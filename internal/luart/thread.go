package luart

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// Limits of one thread's stack, and how much of it is kept between calls.
const (
	firstRegisters = 192
	registerStep   = 1024
	maxRegisters   = 1 << 19
	maxPooled      = 256
	// A thread that has grown past this is left to the garbage collector.
	maxPooledRegisters = 4096
)

// thread is a reusable Lua stack. It poses as the LState's context, which is the
// one place that gopher-lua has for an owner.
type thread struct {
	context.Context
	L      *lua.LState
	worker *Worker
}

func threadOf(L *lua.LState) *thread { return L.Context().(*thread) }

func newState() *lua.LState {
	return lua.NewState(lua.Options{
		SkipOpenLibs:     true,
		CallStackSize:    2, // The VM only ever holds one function and its helper.
		RegistrySize:     firstRegisters,
		RegistryGrowStep: registerStep,
		RegistryMaxSize:  maxRegisters,
	})
}

func adopt(w *Worker, L *lua.LState) *thread {
	th := &thread{Context: context.Background(), L: L, worker: w}
	// SetContext would also switch on a check before every instruction.
	vmview.OfState(L).Ctx = th
	return th
}

func newMainThread(w *Worker) *lua.LState {
	L := adopt(w, newState()).L
	L.G.MainThread, L.G.CurrentThread = L, L
	return L
}

func (w *Worker) takeThread() *thread {
	if n := len(w.threads) - 1; n >= 0 {
		th := w.threads[n]
		w.threads = w.threads[:n]
		th.L.Env = w.main.Env
		return th
	}
	L := newState()
	L.G, L.Env = w.main.G, w.main.Env
	return adopt(w, L)
}

func (w *Worker) putThread(th *thread) {
	lval.Unwind(th.L)
	if len(w.threads) < maxPooled && len(vmview.OfState(th.L).Reg.Array) <= maxPooledRegisters {
		w.threads = append(w.threads, th)
	}
}
