// Package offload runs Lua functions in spare VMs on other goroutines, so that a
// blocking call leaves its worker free. Values cross only as copies.
package offload

import (
	"context"
	"errors"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

// Pool is a thread_pool directive. All workers share it.
type Pool struct {
	slots    chan struct{}
	capacity int64
	admitted atomic.Int64
}

// NewPool returns a pool that runs threads calls at once and queues maxQueue more.
func NewPool(threads, maxQueue int) *Pool {
	return &Pool{slots: make(chan struct{}, threads), capacity: int64(threads + maxQueue)}
}

// start runs job on another goroutine, or returns false if the queue is full.
func (p *Pool) start(job func()) bool {
	if p.admitted.Add(1) > p.capacity {
		p.admitted.Add(-1)
		return false
	}
	go func() {
		p.slots <- struct{}{}
		job()
		<-p.slots
		p.admitted.Add(-1)
	}()
	return true
}

// threadVMs are the VMs in which one worker's ngx.run_worker_thread calls run.
type threadVMs struct {
	idle   []*luart.Worker
	busy   int
	closed bool
}

var threadVMsKey luart.Key[*threadVMs]

// Close is called when the worker ends.
func (v *threadVMs) Close() {
	for _, vm := range v.idle {
		vm.Close()
	}
	v.idle, v.closed = nil, true
}

// take returns an idle VM, or nil for the caller to make one off the worker.
func (v *threadVMs) take() (vm *luart.Worker) {
	v.busy++
	if last := len(v.idle) - 1; last >= 0 {
		vm, v.idle = v.idle[last], v.idle[:last]
	}
	return vm
}

func (v *threadVMs) put(vm *luart.Worker) {
	v.busy--
	if vm != nil {
		v.idle = append(v.idle, vm)
	}
	if v.closed {
		v.Close()
	}
}

// Call is one call of a module's function.
type Call struct {
	Module, Function string
	// Run replaces Args with copies that no VM can reach.
	Args []lua.LValue
	// MaxVMs is how many calls one worker may have in progress.
	MaxVMs int
	// Log and Host are for the task in the other VM.
	Log  *errlog.Logger
	Host luart.Holder

	path, cpath lua.LValue
	results     []lua.LValue
}

func refusal(message string) []lua.LValue { return []lua.LValue{lua.LFalse, lua.LString(message)} }

// Run makes a call in a VM of the running worker's, and waits for it. It returns
// true and the function's results, or false and a message.
func (p *Pool) Run(L *lua.LState, call *Call) []lua.LValue {
	var err error
	call.Args, err = copyValues(call.Args)
	if err != nil {
		return refusal(err.Error() + " in the argument")
	}
	pkg := luart.Require(L, "package")
	call.path = lua.LString(lval.RawString(lval.Index(L, pkg, lua.LString("path"))))
	call.cpath = lua.LString(lval.RawString(lval.Index(L, pkg, lua.LString("cpath"))))
	vms := threadVMsKey.Get(L, func(*lua.LState) *threadVMs { return new(threadVMs) })
	if vms.busy >= call.MaxVMs {
		return refusal("no available Lua vm")
	}
	w, vm, done := luart.WorkerOf(L), vms.take(), make(chan struct{})
	if !p.start(func() {
		if vm == nil {
			vm = w.Runtime().NewWorker(-1, w.Pid)
		}
		result := vm.Run(&luart.Call{
			Phase: luart.Thread, Fn: &lua.LFunction{IsG: true, GFunction: call.run}, Log: call.Log, Host: call.Host,
		})
		if result.Err != nil {
			call.results = refusal(result.Err.Message)
		}
		w.Locked(func() { vms.put(vm) })
		close(done)
	}) {
		vms.put(vm)
		return refusal("ngx_thread_task_post failed")
	}
	luart.TaskOf(L).WaitContext(luart.Wait{Op: "worker thread"}, func(ctx context.Context) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	})
	return call.results
}

// run is called in the thread's VM.
func (c *Call) run(L *lua.LState) int {
	L.Push(L.NewFunction(c.invoke))
	if err, ok := luart.PCall(L, 0, lua.MultRet); !ok {
		c.results = refusal(lval.RawString(err))
	} else if results, err := copyValues(lval.Args(L)); err != nil {
		c.results = refusal(err.Error() + " in the return value")
	} else {
		c.results = append([]lua.LValue{lua.LTrue}, results...)
	}
	return 0
}

func (c *Call) invoke(L *lua.LState) int {
	pkg := luart.Require(L, "package")
	lval.SetIndex(L, pkg, lua.LString("path"), c.path)
	lval.SetIndex(L, pkg, lua.LString("cpath"), c.cpath)
	module, ok := luart.Require(L, c.Module).(*lua.LTable)
	if !ok {
		lval.Raise(L, lua.LString("invalid lua module"))
	}
	fn, ok := lval.Index(L, module, lua.LString(c.Function)).(*lua.LFunction)
	if !ok {
		lval.Raise(L, lua.LString("invalid function"))
	}
	L.Push(fn)
	lval.Call(L, lval.Return(L, c.Args...), lua.MultRet)
	return L.GetTop()
}

func copyValues(values []lua.LValue) ([]lua.LValue, error) {
	copies, finished := make([]lua.LValue, len(values)), map[*lua.LTable]*lua.LTable{}
	for i, v := range values {
		var err error
		copies[i], err = copyValue(v, 1, finished)
		if err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// copyValue copies a table once however often it appears, so that a small
// structure that shares its parts cannot take for ever.
func copyValue(v lua.LValue, depth int, finished map[*lua.LTable]*lua.LTable) (lua.LValue, error) {
	const maxDepth = 100
	table, isTable := v.(*lua.LTable)
	switch {
	case v.Type() == lua.LTFunction:
		return nil, errors.New("unsupported Lua type: LUA_TFUNCTION")
	case v.Type() == lua.LTThread:
		return nil, errors.New("unsupported Lua type: LUA_TTHREAD")
	case v.Type() == lua.LTUserData && v != luart.Null:
		return nil, errors.New("unsupported Lua type: LUA_TUSERDATA")
	case !isTable:
		return v, nil
	case finished[table] != nil:
		return finished[table], nil
	case depth >= maxDepth:
		return nil, errors.New("suspicious circular references, table depth exceed max depth: 100")
	}
	copied := lval.NewTable(0, 0)
	for key, value := range lval.All(table) {
		key, err := copyValue(key, depth+1, finished)
		if err != nil {
			return nil, err
		}
		value, err = copyValue(value, depth+1, finished)
		if err != nil {
			return nil, err
		}
		lval.Set(copied, key, value)
	}
	finished[table] = copied
	return copied, nil
}
