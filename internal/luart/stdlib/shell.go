package stdlib

import (
	"os"
	"os/exec"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/child"
)

// shell prepares a command with the environment that scripts may see.
func (lib library) shell(L *lua.LState, command string) *exec.Cmd {
	host := lib.hostOf(L)
	_ = flushWriter(host.Stdout()) // only so that output keeps its order
	host.Writes().sendLines()      // which the command may read
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Args[0] = "sh"
	cmd.Env = append([]string{}, host.Environ()...) // nil would pass everything
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func (lib library) execute(L *lua.LState) int {
	if lval.IsNil(L.Get(1)) {
		return lval.Return(L, lua.LTrue)
	}
	p, err := child.Start(lib.shell(L, checkCString(L, 1)))
	if err != nil {
		return returnOutcome(L, err, "")
	}
	return returnExit(L, p)
}

// returnExit waits for p and returns its status in the form of Lua 5.2, as
// OpenResty's LuaJIT does.
func returnExit(L *lua.LState, p *child.Process) int {
	state, err := p.Wait()
	lval.Poll(L) // the watchdog may have given up meanwhile
	if state == nil {
		return returnOutcome(L, err, "")
	}
	ok, how, code := lua.LNil, "exit", state.ExitCode()
	if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
		how, code = "signal", int(status.Signal())
	} else if code == 0 {
		ok = lua.LTrue
	}
	L.Push(ok)
	L.Push(lua.LString(how))
	L.Push(lval.Int(code))
	return 3
}

func (lib library) popen(L *lua.LState) int {
	command, mode := checkCString(L, 1), lval.OptString(L, 2, "r")
	if mode != "r" && mode != "w" {
		return returnOutcome(L, syscall.EINVAL, command)
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return returnOutcome(L, err, command)
	}
	cmd := lib.shell(L, command)
	if mode == "r" {
		cmd.Stdout = theirs
	} else {
		ours, theirs = theirs, ours
		cmd.Stdin = theirs
	}
	p, err := child.Start(cmd)
	_ = theirs.Close() // the child has its own copy
	if err != nil {
		_ = ours.Close()
		return returnOutcome(L, err, command)
	}
	return lval.Return(L, newHandle(L, newFile(&descriptor{os: ours, process: p, writable: mode == "w"})))
}
