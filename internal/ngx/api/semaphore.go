package ngxapi

import (
	"container/list"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

const semaphoreModule = "ngx.semaphore"

// coreVersion is the release of lua-resty-core whose modules are matched.
const coreVersion = lua.LString("0.1.25")

func semaphoreRows() []Row {
	return []Row{
		{Module: semaphoreModule, Name: "version", Value: Constant(coreVersion)},
		{Module: semaphoreModule, Name: "new", Fn: semaphoreNew},
		{Module: semaphoreModule, Name: "wait", Phases: luart.Yieldable, OwnCheck: true, Fn: semaphoreWait},
		{Module: semaphoreModule, Name: "post", Fn: semaphorePost},
		{Module: semaphoreModule, Name: "count", Fn: func(L *lua.LState) int {
			s := checkSemaphore(L)
			return lval.Return(L, lval.Int(s.free-s.waiters.Len()))
		}},
	}
}

// semaphore belongs to one worker, whose lock guards it.
type semaphore struct {
	free int
	// waking counts waiters that have been served and have not run yet. Nobody overtakes them.
	waking  int
	waiters list.List // of *semaphoreWaiter, first come first served
}

type semaphoreWaiter struct {
	luart.Parked
	granted bool
}

var semaphoreClass = lval.NewClass("semaphore", (*semaphore).clone, lval.NoValues)

func (s *semaphore) clone(func(lua.LValue) lua.LValue) *semaphore { return &semaphore{free: s.free} }

func (s *semaphore) post(n int) {
	for s.free += n; s.free > 0 && s.waiters.Len() > 0; s.free-- {
		waiter := s.waiters.Remove(s.waiters.Front()).(*semaphoreWaiter)
		waiter.granted = true
		s.waking++
		waiter.Wake()
	}
}

func (s *semaphore) wait(t *luart.Task, timeout time.Duration) bool {
	if s.free > 0 && s.waking == 0 {
		s.free--
		return true
	}
	if timeout == 0 {
		return false
	}
	waiter, killed := &semaphoreWaiter{Parked: t.Self()}, true
	place := s.waiters.PushBack(waiter)
	defer func() {
		s.waiters.Remove(place)
		if waiter.granted {
			s.waking--
		}
		if waiter.granted && killed {
			s.free++ // It would be lost to the other waiters.
		}
		s.post(0)
	}()
	t.Park(luart.Wait{Op: "semaphore", Long: true}, timeout)
	killed = false
	return waiter.granted
}

var semaphoreMetatable luart.Key[*lua.LTable]

func semaphoreNew(L *lua.LState) int {
	n, _ := lval.ToNumber(L.Get(1))
	if n < 0 {
		return lval.Error(L, "no negative number")
	}
	object := lval.NewTable(0, 1)
	lval.SetString(object, "sem", semaphoreClass.New(&semaphore{free: max(lval.ToInt(n), 0)}, lua.LNil))
	object.Metatable = semaphoreMetatable.Get(L, func(L *lua.LState) *lua.LTable {
		metatable := lval.NewTable(0, 1)
		lval.SetString(metatable, "__index", luart.Require(L, semaphoreModule))
		return metatable
	})
	return lval.Return(L, object)
}

func checkSemaphore(L *lua.LState) *semaphore {
	if object, ok := L.Get(1).(*lua.LTable); ok {
		if s, ok := semaphoreClass.Of(lval.GetString(object, "sem")); ok {
			return s
		}
	}
	lval.Error(L, "not a semaphore instance")
	return nil
}

func semaphoreWait(L *lua.LState) int {
	s, t := checkSemaphore(L), luart.TaskOf(L)
	if t.Phase == luart.Init {
		return lval.Error(L, "no request found")
	}
	seconds := lval.CheckNumber(L, 2)
	switch {
	case seconds < 0:
		return lval.Error(L, "no negative number")
	case !t.Phase.Yields:
		return lval.Fail(L, "API disabled in the context of "+t.Phase.Context)
	case !s.wait(t, Milliseconds(seconds)):
		return lval.Fail(L, "timeout")
	}
	return lval.Return(L, lua.LTrue)
}

func semaphorePost(L *lua.LState) int {
	s := checkSemaphore(L)
	n, given := lval.ToNumber(L.Get(2))
	if !given {
		n = 1
	}
	if lval.ToInt(n) < 1 {
		return lval.Error(L, "positive number required")
	}
	s.post(lval.ToInt(n))
	return lval.Return(L, lua.LTrue)
}
