package luart

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

// Spawn is ngx.thread.spawn. The thread runs until its first wait before Spawn returns.
func Spawn(L *lua.LState) int {
	parent := WorkerOf(L).current
	t := parent.task
	child := t.newLightThread(L)
	child.root.parent = parent.current
	childL := child.root.thread.L
	for i := 2; i <= L.GetTop(); i++ {
		childL.Push(L.Get(i))
	}
	t.posted = append(t.posted, parent)
	child.start()
	<-parent.baton
	t.worker.current = parent
	parent.checkKilled()
	L.Push(&child.root.handle)
	return 1
}

func (t *Task) newLightThread(L *lua.LState) *fiber {
	fn := CheckLuaFunction(L, 1)
	f := new(fiber)
	f.init(t)
	f.root.thread = t.worker.takeThread()
	f.root.thread.L.Push(fn)
	return f
}

// start passes the lock to a new goroutine that runs f.
func (f *fiber) start() {
	f.root.status = running
	f.task.children = append(f.task.children, f)
	go f.runLight()
}

func (f *fiber) runLight() {
	t, co := f.task, &f.root
	if t.solo != nil {
		f.stepAside()
	}
	t.worker.current = f
	L := co.thread.L
	if err := f.guard(L, L.GetTop()-1, lua.MultRet); err != nil {
		t.Logf(errlog.Error, "%slua user thread aborted: runtime error: %s\n%s", t.worker.LogPrefix(), err.Message, err.Traceback)
		t.threadFailed = true
		co.values = []lua.LValue{lua.LFalse, err.value}
		if f.raised.placed == err.value {
			// nginx hands over the stack of error() itself, which starts with the bare message.
			co.values = slices.Insert(co.values, 1, f.raised.given)
		}
	} else if !f.killed {
		co.values = appendStack([]lua.LValue{lua.LTrue}, L, 1)
	}
	co.finish(t.worker)
	i := slices.Index(t.children, f)
	t.children = slices.Delete(t.children, i, i+1)

	if parent := co.parent; !f.killed && parent != nil && parent.status != dead {
		co.status = zombie
		if f.awaited && parent.fiber.joining {
			parent.fiber.joining = false
			parent.fiber.wakeFirst()
		}
	}
	if f.killer != nil {
		f.killer.wakeFirst()
	}
	if t.draining && len(t.children) == 0 {
		t.entry.wakeFirst()
	}
	t.release()
}

// drain waits for the light threads, once the entry thread has ended.
func (t *Task) drain() {
	t.draining = true
	for len(t.children) > 0 {
		t.entry.park(Wait{Op: "light threads", Long: true}, forever)
	}
	t.draining = false
	if f := t.onAbort; f != nil && f.root.status == suspended {
		f.root.finish(t.worker)
	}
}

// HasThreads reports whether any light thread of t has yet to end.
func (t *Task) HasThreads() bool { return len(t.children) > 0 }

func (t *Task) drainsOn(f *fiber) bool { return t.draining && f == &t.entry }

// WaitThreads is ngx.thread.wait.
func WaitThreads(L *lua.LState) int {
	f, n := WorkerOf(L).current, L.GetTop()
	if n == 0 {
		lval.Errorf(L, "at least one coroutine should be specified")
	}
	defer func() {
		f.joining = false
		for i := 1; i <= n; i++ {
			if co := toCoroutine(L.Get(i)); co != nil && co.isLight() && co.parent == f.current {
				co.fiber.awaited = false
			}
		}
	}()
	for {
		for i := 1; i <= n; i++ {
			co := checkCoroutine(L, i, "lua thread expected")
			switch {
			case !co.isLight():
				lval.Errorf(L, "attempt to wait on a coroutine that is not a user thread")
			case co.parent != f.current:
				lval.Errorf(L, "only the parent coroutine can wait on the thread")
			case co.status == zombie:
				co.status = dead
				return co.handOver(L)
			case co.status != dead:
				co.fiber.awaited, f.joining = true, true
			case i == n && !f.joining:
				return lval.Fail(L, "already waited or killed")
			}
		}
		f.task.Park(Wait{Op: "light thread", Long: true}, forever)
	}
}

// KillThread is ngx.thread.kill. It returns once the thread has unwound, so that
// a socket it was reading is free again.
func KillThread(L *lua.LState) int {
	f := WorkerOf(L).current
	co := checkCoroutine(L, 1, "lua thread expected")
	switch {
	case !co.isLight():
		return lval.Fail(L, "not user thread")
	case co.parent != f.current:
		return lval.Fail(L, "killer not parent")
	case co.fiber.wait.Subrequest:
		return lval.Fail(L, "pending subrequests")
	case co.status == zombie:
		co.status, co.values = dead, nil
		return lval.Fail(L, "already terminated")
	case co.status == dead:
		return lval.Fail(L, "already waited or killed")
	}
	victim := co.fiber
	victim.kill()
	if !victim.inWait || victim.wait.On != nil {
		victim.killer = f
		defer func() { victim.killer = nil }()
		f.task.Park(Wait{Op: "killed light thread"}, forever)
	}
	co.status = dead
	L.Push(lua.LNumber(1))
	return 1
}

// OnAbort keeps the function at index 1 of L for Ref.ClientGone to run as a light
// thread. It returns false if the task has one already.
func (t *Task) OnAbort(L *lua.LState) bool {
	if t.onAbort != nil {
		return false
	}
	t.onAbort = t.newLightThread(L)
	t.onAbort.root.parent = t.worker.current.current
	return true
}

// ClientGone runs the task's OnAbort function, once, or aborts a task that has
// none. It may be called from any goroutine, and does not block.
func (r Ref) ClientGone() {
	t := r.task
	if t == nil {
		return
	}
	t.goneFor.Store(r.id)
	go func() {
		t.worker.lock()
		if t.id == r.id {
			t.goneFor.Store(r.id) // A late call about an earlier task may have replaced it.
			t.heed()
		}
		if t.id == r.id && !t.stopped && t.onAbort != nil && t.onAbort.root.status == suspended {
			t.logClientGone()
			t.onAbort.start()
			return
		}
		t.worker.unlock()
	}()
}

// ClientGoneAtNextWait is ClientGone for a task that is about to learn of it from a read. The
// script runs on until it waits again.
func (r Ref) ClientGoneAtNextWait() {
	if r.task != nil {
		r.task.goneAtWaitFor.Store(r.id)
	}
}

func (t *Task) logClientGone() {
	t.Logf(errlog.Info, "%sclient prematurely closed connection", t.worker.LogPrefix())
}
