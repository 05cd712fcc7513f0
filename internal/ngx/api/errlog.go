package ngxapi

import (
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

const noCapture = `directive "lua_capture_error_log" is not set`

func errlogRows() []Row {
	const module = "ngx.errlog"
	return []Row{
		{Module: module, Name: "version", Value: Constant(coreVersion)},
		{Module: module, Name: "raw_log", Fn: rawLog},
		{Module: module, Name: "set_filter_level", Fn: setFilterLevel},
		{
			Module: module, Name: "get_logs", Fn: getLogs,
			Support: nginxconf.Partial, Note: "All workers share one buffer, so each line goes to the first that asks.",
		},
		{Module: module, Name: "get_sys_filter_level", Fn: func(L *lua.LState) int {
			return lval.Return(L, lval.Int(int(luart.TaskOf(L).Log.Level())))
		}},
	}
}

func rawLog(L *lua.LState) int {
	level, isNumber := L.Get(1).(lua.LNumber)
	message, isString := L.Get(2).(lua.LString)
	switch t := luart.TaskOf(L); {
	case !isNumber:
		lval.Error(L, "bad argument #1 to 'raw_log' (must be a number)")
	case !isString:
		lval.Error(L, "bad argument #2 to 'raw_log' (must be a string)")
	case !isLevel(lval.ToInt(float64(level))):
		lval.Error(L, "bad log level")
	default:
		t.CountLog(errlog.Level(level))
		t.Log.Log(errlog.Level(level), t.Source, string(message))
	}
	return 0
}

func setFilterLevel(L *lua.LState) int {
	ring := EnvOf(L).Config().CapturedLog
	if !lval.Truthy(L.Get(1)) {
		return lval.Fail(L, `missing "level" argument`)
	}
	if ring == nil {
		return lval.Fail(L, noCapture)
	}
	level := lval.CheckInt(L, 1)
	if !isLevel(level) {
		return lval.Fail(L, "bad log level: "+strconv.Itoa(level))
	}
	ring.SetLevel(errlog.Level(level))
	return lval.Return(L, lua.LTrue)
}

func getLogs(L *lua.LState) int {
	const defaultCount = 10
	ring := EnvOf(L).Config().CapturedLog
	if ring == nil {
		return lval.Fail(L, noCapture)
	}
	logs, n := lval.OptTable(L, 2), 0
	if logs == nil {
		logs = lval.NewTable(0, 0)
	}
	for _, line := range ring.Take(lval.OptInt(L, 1, defaultCount)) {
		lval.SetInt(logs, n+1, lval.Int(int(line.Level)))
		lval.SetInt(logs, n+2, lua.LNumber(line.Time.UnixMilli())/1000)
		lval.SetInt(logs, n+3, lua.LString(line.Text))
		n += 3
	}
	lval.SetInt(logs, n+1, lua.LNil)
	return lval.Return(L, logs)
}
