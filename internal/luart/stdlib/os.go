package stdlib

import (
	"errors"
	"os"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
)

func (lib library) osFunctions() []function {
	return []function{
		{"clock", osClock},
		{"date", lib.date},
		{"difftime", osDifftime},
		{"execute", lib.execute},
		{"exit", lib.exit},
		{"getenv", lib.getenv},
		{"remove", osRemove},
		{"rename", osRename},
		{"setlocale", osSetlocale},
		{"time", lib.time},
		{"tmpname", osTmpname},
	}
}

// checkCString returns argument n up to its first NUL, which is all that C sees.
func checkCString(L *lua.LState, n int) string {
	s, _, _ := strings.Cut(lval.CheckString(L, n), "\x00")
	return s
}

// describe returns C's text and number for err, behind the file's name if there is one.
func describe(err error, name string) (string, syscall.Errno) {
	errno := syscall.EIO
	errors.As(err, &errno)
	if name == "" {
		return errlog.Strerror(errno), errno
	}
	return name + ": " + errlog.Strerror(errno), errno
}

// returnOutcome returns true, or nil with the error's text and number.
func returnOutcome(L *lua.LState, err error, name string) int {
	if err == nil {
		return lval.Return(L, lua.LTrue)
	}
	text, errno := describe(err, name)
	L.Push(lua.LNil)
	L.Push(lua.LString(text))
	L.Push(lval.Int(int(errno)))
	return 3
}

func (lib library) getenv(L *lua.LState) int {
	if value, ok := lib.hostOf(L).Getenv(checkCString(L, 1)); ok {
		return lval.Return(L, lua.LString(value))
	}
	return lval.Return(L, lua.LNil)
}

func (lib library) exit(L *lua.LState) int {
	status := 0
	if ok, isBool := L.Get(1).(lua.LBool); !isBool {
		status = lval.OptInt(L, 1, 0)
	} else if !ok {
		status = 1
	}
	lib.hostOf(L).LibState().Flush()
	lib.hostOf(L).Exit(L, status)
	return 0
}

func osRemove(L *lua.LState) int {
	name := checkCString(L, 1)
	return returnOutcome(L, os.Remove(name), name)
}

// osRename avoids os.Rename, which will not replace an empty directory.
func osRename(L *lua.LState) int {
	from := checkCString(L, 1)
	return returnOutcome(L, syscall.Rename(from, checkCString(L, 2)), from)
}

func osTmpname(L *lua.LState) int {
	f, err := os.CreateTemp("", "lua_")
	if err != nil || f.Close() != nil {
		return lval.Error(L, "unable to generate a unique filename")
	}
	return lval.Return(L, lua.LString(f.Name()))
}

// osSetlocale knows the C locale alone.
func osSetlocale(L *lua.LState) int {
	name := lval.OptString(L, 1, "")
	lval.CheckOption(L, 2, "all", "all", "collate", "ctype", "monetary", "numeric", "time")
	if name == "" || name == "C" || name == "POSIX" {
		return lval.Return(L, lua.LString("C"))
	}
	return lval.Return(L, lua.LNil)
}
