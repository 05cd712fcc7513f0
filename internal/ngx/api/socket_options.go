package ngxapi

import (
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart/lval"
)

func readPoolOptions(L *lua.LState, req *cosocket.Request, options *lua.LTable, arg int) {
	size := lval.Index(L, options, lua.LString("pool_size"))
	if n, ok := lval.ToNumber(size); ok {
		req.PoolSize = checkPoolSize(L, arg, lval.ToInt(n))
	} else if !lval.IsNil(size) {
		lval.ArgError(L, arg, `bad "pool_size" option type: `+lval.TypeName(size))
	}
	if n, ok := lval.ToNumber(lval.Index(L, options, lua.LString("backlog"))); ok {
		req.Queue, req.Backlog = true, lval.ToInt(n)
		if req.Backlog < 0 {
			lval.ArgError(L, arg, `bad "backlog" option value: `+strconv.Itoa(req.Backlog))
		}
		if req.PoolSize == 0 {
			req.PoolSize = req.Settings.PoolSize
		}
	}
	name := lval.Index(L, options, lua.LString("pool"))
	req.Pool, req.NamedPool = lval.AsString(name)
	if !req.NamedPool && !lval.IsNil(name) {
		lval.ArgError(L, arg, `bad "pool" option type: `+lval.TypeName(name))
	}
}

func checkPoolSize(L *lua.LState, arg, size int) int {
	if size <= 0 {
		lval.ArgError(L, arg, `bad "pool_size" option value: `+strconv.Itoa(size))
	}
	return size
}

// checkConnected is checkTCP for the methods that nginx refuses before the first connect.
func checkConnected(L *lua.LState) *TCPSocket {
	s := checkTCP(L)
	if s.Settings() == nil {
		lval.Error(L, "socket is never created nor connected")
	}
	return s
}

func tcpGetOption(L *lua.LState) int {
	s := checkConnected(L)
	if lval.IsNil(L.Get(2)) {
		return lval.Fail(L, `missing the "option" argument`)
	}
	value, err := s.Option(lval.ToString(L, L.Get(2)), nil)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lval.Int(value))
}

func tcpSetOption(L *lua.LState) int {
	s := checkConnected(L)
	for i, what := range []string{"option", "value"} {
		if lval.IsNil(L.Get(2 + i)) {
			return lval.Fail(L, `missing the "`+what+`" argument`)
		}
	}
	value := 0
	if on, ok := L.Get(3).(lua.LBool); !ok {
		value = lval.CheckInt(L, 3)
	} else if on {
		value = 1
	}
	if _, err := s.Option(lval.ToString(L, L.Get(2)), &value); err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lua.LTrue)
}
