package ngxapi

import (
	"math"
	"os"
	"strconv"
	"syscall"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

func signalRows() []Row {
	const module = "resty.signal"
	return []Row{
		{Module: module, Name: "version", Value: Constant(lua.LNumber(0.04))},
		{Module: module, Name: "signum", Fn: func(L *lua.LState) int {
			if number, known := signalNumber(lval.Arg(L, 1)); known {
				return lval.Return(L, lval.Int(int(number)))
			}
			return lval.Fail(L, unknownSignal)
		}},
		{
			Module: module, Name: "kill", Fn: sendSignal,
			Support: nginxconf.Partial, Note: "A worker's pid takes only signal 0: any other would reach all workers.",
		},
	}
}

const unknownSignal = "unknown signal name"

func signalNumber(v lua.LValue) (number syscall.Signal, known bool) {
	if n, ok := v.(lua.LNumber); ok {
		return syscall.Signal(lval.ToInt(float64(n))), true
	}
	name, _ := lval.AsString(v)
	number = unix.SignalNum("SIG" + name)
	return number, number != 0 || name == "NONE"
}

func sendSignal(L *lua.LState) int {
	given := lval.CheckNumber(L, 1)
	if !(math.Abs(given) <= math.MaxInt32) {
		lval.ArgError(L, 1, "not a process id")
	}
	pid := int(given)
	number, known := signalNumber(lval.CheckAny(L, 2))
	switch {
	case !known:
		return lval.Fail(L, unknownSignal)
	case number != 0 && isWorkerThread(L, pid):
		return lval.Fail(L, "a single worker cannot be signalled: send HUP to get_master_pid() to replace them all")
	}
	if errno, failed := unix.Kill(pid, number).(syscall.Errno); failed {
		return lval.Fail(L, errlog.Strerror(errno))
	}
	return lval.Return(L, lua.LTrue)
}

// isWorkerThread also knows the workers of a configuration that has been replaced.
func isWorkerThread(L *lua.LState, pid int) bool {
	_, err := os.Stat("/proc/self/task/" + strconv.Itoa(pid))
	ours, pids := err == nil, EnvOf(L).Config().Pids
	for i := range pids {
		ours = ours || int(pids[i].Load()) == pid
	}
	return ours && pid != os.Getpid()
}
