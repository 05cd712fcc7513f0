package luart

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

func openDebug(L *lua.LState) {
	library(L, "debug", []function{
		{"traceback", debugTraceback}, {"getinfo", debugGetInfo},
		{"getlocal", debugGetLocal}, {"setlocal", debugSetLocal},
		{"getupvalue", debugGetUpvalue}, {"setupvalue", debugSetUpvalue},
		{"upvalueid", debugUpvalueID}, {"upvaluejoin", debugUpvalueJoin},
		{"getmetatable", debugGetMetatable}, {"setmetatable", debugSetMetatable},
		{"getfenv", debugGetFenv}, {"setfenv", debugSetFenv},
		{"getregistry", func(L *lua.LState) int { return lval.Return(L, L.G.Registry) }},
		{"gethook", func(L *lua.LState) int { return lval.Return(L, lua.LNil, lua.LString(""), lval.Int(0)) }},
		{"sethook", debugSetHook},
	})
}

// stackArgument returns the stack that an optional first argument names, and the
// index of the argument after it.
func stackArgument(L *lua.LState) (*lua.LState, int) {
	co := toCoroutine(L.Get(1))
	switch {
	case co == nil:
		return L, 1
	case co.thread == nil:
		return WorkerOf(L).main, 2 // It never runs, so it has no frames.
	}
	return co.thread.L, 2
}

func debugTraceback(L *lua.LState) int {
	stack, arg := stackArgument(L)
	message, ok := lval.AsString(L.Get(arg))
	if ok {
		message += "\n"
	} else if L.GetTop() >= arg {
		return lval.Return(L, L.Get(arg))
	}
	level := 0
	if stack == L {
		level = 1
	}
	return lval.Return(L, lua.LString(message+lval.Traceback(stack, lval.OptInt(L, arg+1, level))))
}

func debugGetInfo(L *lua.LState) int {
	stack, arg := stackArgument(L)
	fn, isFunction := L.Get(arg).(*lua.LFunction)
	line, name, kind := -1, "", ""
	if !isFunction {
		level, isNumber := lval.ToNumber(L.Get(arg))
		if !isNumber {
			lval.ArgError(L, arg, "function or level expected")
		}
		frame, ok := lval.FrameAt(stack, lval.ToInt(level))
		if !ok {
			return lval.Return(L, lua.LNil)
		}
		fn, line = frame.Function(), frame.Line()
		name, kind = frame.Name()
	}
	what := lval.OptString(L, arg+1, "flnSu")
	if strings.Trim(what, "flnSuL") != "" {
		lval.ArgError(L, arg+1, "invalid option")
	}
	info := lval.NewTable(0, 0)
	for _, option := range what {
		switch option {
		case 'f':
			lval.SetString(info, "func", fn)
		case 'l':
			lval.SetString(info, "currentline", lval.Int(line))
		case 'n':
			if name != "" {
				lval.SetString(info, "name", lua.LString(name))
			}
			lval.SetString(info, "namewhat", lua.LString(kind))
		case 'S':
			describeSource(info, fn)
		case 'u':
			describeSignature(info, fn)
		case 'L':
			describeLines(info, fn)
		}
	}
	return lval.Return(L, info)
}

func describeSource(info *lua.LTable, fn *lua.LFunction) {
	source, what, first, last := "=[C]", "C", -1, -1
	if !fn.IsG {
		source, what, first, last = fn.Proto.SourceName, "Lua", fn.Proto.LineDefined, fn.Proto.LastLineDefined
	}
	if first == 0 {
		what = "main"
	}
	lval.SetString(info, "source", lua.LString(source))
	lval.SetString(info, "short_src", lua.LString(lval.ChunkID(source)))
	lval.SetString(info, "what", lua.LString(what))
	lval.SetString(info, "linedefined", lval.Int(first))
	lval.SetString(info, "lastlinedefined", lval.Int(last))
}

func describeSignature(info *lua.LTable, fn *lua.LFunction) {
	parameters := 0
	if !fn.IsG {
		parameters = int(fn.Proto.NumParameters)
	}
	lval.SetString(info, "nups", lval.Int(len(fn.Upvalues)+len(lval.Cells(fn))))
	lval.SetString(info, "nparams", lval.Int(parameters))
	lval.SetString(info, "isvararg", lval.Bool(fn.IsG || fn.Proto.IsVarArg != 0))
}

func describeLines(info *lua.LTable, fn *lua.LFunction) {
	if fn.IsG {
		return
	}
	lines := lval.NewTable(0, 0)
	for _, line := range fn.Proto.DbgSourcePositions {
		lval.SetInt(lines, line, lua.LTrue)
	}
	lval.SetString(info, "activelines", lines)
}

func findLocal(L *lua.LState) (name string, slot *lval.Value, arg int) {
	stack, arg := stackArgument(L)
	frame, ok := lval.FrameAt(stack, lval.CheckInt(L, arg))
	if !ok {
		lval.ArgError(L, arg, "level out of range")
	}
	name, slot = frame.Local(lval.CheckInt(L, arg+1))
	return name, slot, arg
}

func debugGetLocal(L *lua.LState) int {
	if fn, ok := L.Get(1).(*lua.LFunction); ok {
		if n := lval.CheckInt(L, 2); !fn.IsG && n >= 1 && n <= min(int(fn.Proto.NumParameters), len(fn.Proto.DbgLocals)) {
			return lval.Return(L, lua.LString(fn.Proto.DbgLocals[n-1].Name))
		}
		return lval.Return(L, lua.LNil)
	}
	name, slot, _ := findLocal(L)
	if name == "" {
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, lua.LString(name), slot.Box())
}

func debugSetLocal(L *lua.LState) int {
	name, slot, arg := findLocal(L)
	value := lval.CheckAny(L, arg+2)
	if name == "" {
		return lval.Return(L, lua.LNil)
	}
	// A loop's hidden variables are read-only: the code relies on their types.
	if !strings.HasPrefix(name, "(") {
		*slot = lval.Unbox(value)
	}
	return lval.Return(L, lua.LString(name))
}

// findUpvalue reads a function and an index at arg. Those of Go functions are
// hidden, since bindings trust them.
func findUpvalue(L *lua.LState, arg int) (name lua.LValue, slot **lval.Cell) {
	fn, n := lval.CheckFunction(L, arg), lval.CheckInt(L, arg+1)
	if n < 1 || n > len(lval.Cells(fn)) {
		return nil, nil
	}
	return lua.LString(fn.Proto.DbgUpvalues[n-1]), &lval.Cells(fn)[n-1]
}

func checkUpvalue(L *lua.LState, arg int) **lval.Cell {
	_, slot := findUpvalue(L, arg)
	if slot == nil {
		lval.ArgError(L, arg+1, "index out of range")
	}
	return slot
}

func debugGetUpvalue(L *lua.LState) int {
	name, slot := findUpvalue(L, 1)
	if slot == nil {
		return 0
	}
	return lval.Return(L, name, (*slot).Slot().Box())
}

func debugSetUpvalue(L *lua.LState) int {
	value := lval.CheckAny(L, 3)
	name, slot := findUpvalue(L, 1)
	if slot == nil {
		return 0
	}
	*(*slot).Slot() = lval.Unbox(value)
	return lval.Return(L, name)
}

// cellIDs has the results of debug.upvalueid.
type cellIDs map[*lval.Cell]*lua.LUserData

// VisitValues implements Holder.
func (ids cellIDs) VisitValues(visit func(lua.LValue)) {
	for _, id := range ids {
		visit(id)
	}
}

var upvalueIDs Key[cellIDs]

func debugUpvalueID(L *lua.LState) int {
	upvalue := *checkUpvalue(L, 1)
	ids := upvalueIDs.Get(L, func(*lua.LState) cellIDs { return cellIDs{} })
	if ids[upvalue] == nil {
		ids[upvalue] = L.NewUserData()
	}
	return lval.Return(L, ids[upvalue])
}

func debugUpvalueJoin(L *lua.LState) int {
	*checkUpvalue(L, 1) = *checkUpvalue(L, 3)
	return 0
}

func debugGetMetatable(L *lua.LState) int {
	if metatable := lval.Metatable(L, lval.CheckAny(L, 1)); metatable != nil {
		return lval.Return(L, metatable)
	}
	return lval.Return(L, lua.LNil)
}

func debugSetMetatable(L *lua.LState) int {
	object, isUserData := L.Get(1).(*lua.LUserData)
	if isUserData && isConstant(object) {
		lval.ArgError(L, 1, "this value is shared by all workers")
	}
	lval.SetMetatable(L, L.Get(1), checkMetatable(L))
	if isUserData {
		WorkerOf(L).track(object)
	}
	return lval.Return(L, L.Get(1))
}

func debugGetFenv(L *lua.LState) int {
	env, _ := L.GetFEnv(lval.CheckAny(L, 1)).(*lua.LTable)
	if fn, ok := L.Get(1).(*lua.LFunction); ok && fn.IsG {
		env = L.Env // A Go function is shared, and its own belongs to another VM.
	}
	if env == nil {
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, env)
}

func debugSetFenv(L *lua.LState) int {
	env, settable := lval.CheckTable(L, 2), false
	switch object := L.Get(1).(type) {
	case *lua.LFunction:
		settable = !object.IsG
	case *lua.LUserData:
		settable = !isConstant(object)
	case *lua.LState:
		settable = true
	}
	if !settable {
		lval.Error(L, "'setfenv' cannot change environment of given object")
	}
	L.SetFEnv(L.Get(1), env)
	return lval.Return(L, L.Get(1))
}

func debugSetHook(L *lua.LState) int {
	if _, arg := stackArgument(L); !lval.IsNil(L.Get(arg)) {
		warnOnce(L, "hook", "debug hooks are never called")
	}
	return 0
}
