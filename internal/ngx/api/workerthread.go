package ngxapi

import (
	"errors"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// ThreadPool is a thread_pool directive. All workers share it.
type ThreadPool struct {
	slots    chan struct{}
	capacity int64
	admitted atomic.Int64
}

// NewThreadPool returns a pool that runs threads calls at once and queues maxQueue more.
func NewThreadPool(threads, maxQueue int) *ThreadPool {
	return &ThreadPool{slots: make(chan struct{}, threads), capacity: int64(threads + maxQueue)}
}

// start runs job on another goroutine, or returns false if the queue is full.
func (p *ThreadPool) start(job func()) bool {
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

// threadCall is one call. Its values are copies that no VM can reach.
type threadCall struct {
	module, function string
	path, cpath      lua.LValue
	args, results    []lua.LValue
}

func refusal(message string) []lua.LValue { return []lua.LValue{lua.LFalse, lua.LString(message)} }

func runWorkerThread(L *lua.LState) int {
	t, env := luart.TaskOf(L), EnvOf(L)
	pool, call, err := readThreadCall(L, env.Config())
	if err != nil {
		return lval.Return(L, refusal(err.Error())...)
	}
	vms := threadVMsKey.Get(L, func(*lua.LState) *threadVMs { return new(threadVMs) })
	if vms.busy >= env.Config().ThreadVMs {
		return lval.Return(L, refusal("no available Lua vm")...)
	}
	w, scope, vm := t.Worker(), env.Scope(), vms.take()
	done, interrupted := make(chan struct{}), httpcore.NewSignal()
	if !pool.start(func() {
		if vm == nil {
			vm = w.Runtime().NewWorker(-1, w.Pid)
		}
		result := vm.Run(&luart.Call{
			Phase: luart.Thread, Fn: &lua.LFunction{IsG: true, GFunction: call.run}, Log: scope.Log, Host: &Env{Block: scope},
		})
		if result.Err != nil {
			call.results = refusal(result.Err.Message)
		}
		w.Locked(func() { vms.put(vm) })
		close(done)
	}) {
		vms.put(vm)
		return lval.Return(L, refusal("ngx_thread_task_post failed")...)
	}
	t.Wait(luart.Wait{On: interrupted, Op: "worker thread"}, func() {
		select {
		case <-done:
		case <-interrupted:
		}
	})
	return lval.Return(L, call.results...)
}

func readThreadCall(L *lua.LState, config *Config) (*ThreadPool, *threadCall, error) {
	if L.GetTop() < 3 {
		return nil, nil, errors.New("expecting at least 3 arguments")
	}
	poolName, poolOK := lval.AsString(L.Get(1))
	module, moduleOK := lval.AsString(L.Get(2))
	function, functionOK := lval.AsString(L.Get(3))
	switch {
	case !poolOK:
		return nil, nil, errors.New("threadpool should be a string")
	case config.ThreadPools[poolName] == nil:
		return nil, nil, errors.New("thread pool " + poolName + " not found")
	case !moduleOK:
		return nil, nil, errors.New("module name should be a string")
	case !functionOK:
		return nil, nil, errors.New("function name should be a string")
	}
	args, err := copyValues(lval.Args(L)[3:])
	if err != nil {
		return nil, nil, errors.New(err.Error() + " in the argument")
	}
	call := &threadCall{module: module, function: function, args: args}
	pkg := luart.Require(L, "package")
	call.path = lua.LString(lval.RawString(lval.Index(L, pkg, lua.LString("path"))))
	call.cpath = lua.LString(lval.RawString(lval.Index(L, pkg, lua.LString("cpath"))))
	return config.ThreadPools[poolName], call, nil
}

// run is called in the thread's VM.
func (c *threadCall) run(L *lua.LState) int {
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

func (c *threadCall) invoke(L *lua.LState) int {
	pkg := luart.Require(L, "package")
	lval.SetIndex(L, pkg, lua.LString("path"), c.path)
	lval.SetIndex(L, pkg, lua.LString("cpath"), c.cpath)
	module, ok := luart.Require(L, c.module).(*lua.LTable)
	if !ok {
		lval.Raise(L, lua.LString("invalid lua module"))
	}
	fn, ok := lval.Index(L, module, lua.LString(c.function)).(*lua.LFunction)
	if !ok {
		lval.Raise(L, lua.LString("invalid function"))
	}
	L.Push(fn)
	L.Call(lval.Return(L, c.args...), lua.MultRet)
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
