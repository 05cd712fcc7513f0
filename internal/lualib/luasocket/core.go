package luasocket

import (
	"math"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
	"gateway/internal/timer/clock"
)

// Open returns the module socket.core. Its functions' upvalue marks the errors that try raises.
func Open(L *lua.LState) lua.LValue {
	marker := lval.NewTable(0, 1)
	lval.SetString(marker, "__metatable", lua.LFalse)
	module := lval.Functions{
		"tcp": creator(master, unix.AF_UNSPEC), "tcp4": creator(master, unix.AF_INET), "tcp6": creator(master, unix.AF_INET6),
		"udp": creator(unconnected, unix.AF_UNSPEC), "udp4": creator(unconnected, unix.AF_INET),
		"udp6": creator(unconnected, unix.AF_INET6), "connect": connect, "select": selectSockets,
		"newtry": newTry, "protect": protect, "sleep": sleep,
		"skip": func(L *lua.LState) int { return max(L.GetTop()-1-max(lval.CheckInt(L, 1), 0), 0) },
		"gettime": func(L *lua.LState) int {
			return lval.Return(L, lua.LNumber(float64(clock.Now().UnixMicro())/1e6))
		},
	}.Table(L, marker)
	lval.SetString(module, "dns", dnsFunctions().Table(L))
	lval.SetString(module, "_VERSION", lua.LString("LuaSocket 3.0.0"))
	lval.SetString(module, "_DATAGRAMSIZE", lval.Int(bufferSize))
	lval.SetString(module, "_SETSIZE", lval.Int(1024))
	lval.SetString(module, "_SOCKETINVALID", lval.Int(noDescriptor))
	return module
}

func creator(r role, family int) lua.LGFunction {
	return func(L *lua.LState) int {
		s := newSocket(r)
		if family != unix.AF_UNSPEC {
			if err := s.open(family); err != nil {
				return outcome(L, err)
			}
		}
		return lval.Return(L, s.userData(L))
	}
}

func connect(L *lua.LState) int {
	host, service, s := lval.CheckString(L, 1), lval.CheckString(L, 2), newSocket(master)
	s.family = [...]int{unix.AF_UNSPEC, unix.AF_INET, unix.AF_INET6}[lval.CheckOption(L, 5, "unspec", "unspec", "inet", "inet6")]
	var err error
	if local := lval.OptString(L, 3, ""); local != "" {
		err = s.bind(local, lval.OptString(L, 4, "0"))
	}
	if err == nil {
		err = s.dial(s.begin(L), host, service)
	}
	if err != nil {
		s.release()
		return outcome(L, err)
	}
	return lval.Return(L, s.userData(L))
}

func sleep(L *lua.LState) int {
	_ = newCall(func() { lval.Poll(L) }, max(lval.CheckNumber(L, 1), 0)).poll(nil) // always a timeout
	return 0
}

// ask calls a method of an object, if it has that method.
func ask(L *lua.LState, object lua.LValue, name string) lua.LValue {
	fn := lval.Index(L, object, lua.LString(name))
	if lval.IsNil(fn) {
		return lua.LNil
	}
	return lval.Call1(L, fn, object)
}

// selectSockets takes any objects that have getfd, and perhaps dirty.
func selectSockets(L *lua.LState) int {
	type watched struct {
		object  lua.LValue
		results *lua.LTable
		dirty   bool
	}
	var (
		all []watched
		fds []unix.PollFd
	)
	timeout, results := lval.OptNumber(L, 3, -1), [2]*lua.LTable{lval.NewTable(0, 0), lval.NewTable(0, 0)}
	for side, event := range []int16{unix.POLLIN, unix.POLLOUT} {
		list := lval.OptTable(L, side+1)
		for i := 1; list != nil && !lval.IsNil(lval.GetInt(list, i)); i++ {
			w := watched{object: lval.GetInt(list, i), results: results[side]}
			if fd, ok := lval.ToNumber(ask(L, w.object, "getfd")); ok && fd >= 0 && fd <= math.MaxInt32 {
				w.dirty = event == unix.POLLIN && lval.Truthy(ask(L, w.object, "dirty"))
				all, fds = append(all, w), append(fds, unix.PollFd{Fd: int32(fd), Events: event})
			}
			if w.dirty {
				timeout = 0
			}
		}
	}
	err := newCall(func() { lval.Poll(L) }, timeout).poll(fds)
	for i, w := range all {
		if w.dirty || fds[i].Revents != 0 {
			lval.Append(w.results, w.object)
			lval.Set(w.results, w.object, lval.Int(lval.Len(w.results)))
			err = nil
		}
	}
	if err != nil {
		return lval.Return(L, results[0], results[1], lua.LString(describe(err)))
	}
	return lval.Return(L, results[0], results[1])
}

func newTry(L *lua.LState) int {
	return lval.Return(L, L.NewClosure(try, L.Get(lua.UpvalueIndex(1)), lval.Arg(L, 1)))
}

func try(L *lua.LState) int {
	if lval.Truthy(lval.Arg(L, 1)) {
		return L.GetTop()
	}
	exception := lval.NewList([]lua.LValue{lval.Arg(L, 2)})
	exception.Metatable = L.Get(lua.UpvalueIndex(1))
	if finalizer := L.Get(lua.UpvalueIndex(2)); !lval.IsNil(finalizer) {
		lval.Call1(L, finalizer)
	}
	lval.Raise(L, exception)
	return 0
}

func protect(L *lua.LState) int {
	return lval.Return(L, L.NewClosure(protected, L.Get(lua.UpvalueIndex(1)), lval.Arg(L, 1)))
}

func protected(L *lua.LState) int {
	L.Insert(L.Get(lua.UpvalueIndex(2)), 1)
	err, ok := lval.Try(L, L.GetTop()-1, lua.MultRet, nil)
	if ok {
		return L.GetTop()
	}
	exception, isTable := err.(*lua.LTable)
	if !isTable || exception.Metatable != L.Get(lua.UpvalueIndex(1)) {
		lval.Raise(L, err)
	}
	return lval.Return(L, lua.LNil, lval.GetInt(exception, 1))
}
