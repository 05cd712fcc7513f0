package ngxapi

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

func logRows() []Row {
	return []Row{
		{Name: "ngx.log", Fn: func(L *lua.LState) int {
			level := checkLevel(L, 1)
			L.Remove(1) // nginx's errors count arguments from the first after the level.
			return logArguments(L, level)
		}},
		{Name: "print", Value: func(L *lua.LState) lua.LValue {
			if EnvOf(L).Config().Standalone {
				return lval.GetString(L.G.Global, "print")
			}
			return L.NewFunction(func(L *lua.LState) int { return logArguments(L, errlog.Notice) })
		}},
	}
}

func isLevel(n int) bool { return n >= int(errlog.Stderr) && n <= int(errlog.Debug) }

func checkLevel(L *lua.LState, n int) errlog.Level {
	level := lval.CheckInt(L, n)
	if !isLevel(level) {
		lval.ArgError(L, n, "bad log level: "+strconv.Itoa(level))
	}
	return errlog.Level(level)
}

// logArguments does not look at the arguments of a line that is not written, as in nginx.
func logArguments(L *lua.LState, level errlog.Level) int {
	t := luart.TaskOf(L)
	t.CountLog(level)
	if !t.Log.Enabled(level) {
		return 0
	}
	var line strings.Builder
	line.WriteString(t.Worker().LogPrefix())
	line.WriteString("[lua] ")
	if caller, ok := lval.FrameAt(L, 1); ok {
		writeCaller(&line, caller)
	}
	for i := 1; i <= L.GetTop(); i++ {
		text := logText(L, i)
		line.WriteString(text[:min(len(text), max(errlog.MaxLine-line.Len(), 0))])
	}
	t.Log.Log(level, t.Source, line.String())
	return 0
}

// guardGlobals warns when a handler makes a global, which the other requests of
// its worker would share. The line is nginx's, prefix included.
func guardGlobals(L *lua.LState) {
	metatable := lval.NewTable(0, 1)
	lval.SetString(metatable, "__newindex", L.NewFunction(func(L *lua.LState) int {
		key := L.Get(2)
		lval.CheckKey(L, key)
		lval.Set(lval.CheckTable(L, 1), key, L.Get(3))
		if t := luart.TaskOf(L); !t.Phase.In(luart.Init.Bit|luart.InitWorker.Bit|luart.Thread.Bit) && t.Log.Enabled(errlog.Warn) {
			t.Logf(errlog.Warn, "%s[lua] _G write guard:12: __newindex(): writing a global Lua variable ('%s') which may lead to "+
				"race conditions between concurrent requests, so prefer the use of 'local' variables\n%s",
				t.Worker().LogPrefix(), lval.RawString(key), lval.Traceback(L, 1))
		}
		return 0
	}))
	L.G.Global.Metatable = metatable
}

func writeCaller(line *strings.Builder, caller lval.Frame) {
	source, fn := caller.ShortSource(), caller.Function()
	line.WriteString(source[strings.LastIndexAny(source, `/\`)+1:])
	line.WriteString(":" + strconv.Itoa(caller.Line()) + ": ")
	if name, _ := caller.Name(); name != "" && !fn.IsG && fn.Proto.LineDefined > 0 {
		line.WriteString(name + "(): ")
	}
}

func logText(L *lua.LState, n int) string {
	switch v := L.Get(n); v.Type() {
	case lua.LTNil, lua.LTBool, lua.LTNumber, lua.LTString:
		return lval.RawString(v)
	case lua.LTTable:
		if lval.IsNil(lval.Metamethod(L, v, "__tostring")) {
			lval.ArgError(L, n, "expected table to have __tostring metamethod")
		}
		return lval.ToString(L, v)
	default:
		if v != luart.Null {
			lval.TypeError(L, n, "string, number, boolean, or nil")
		}
		return "null"
	}
}
