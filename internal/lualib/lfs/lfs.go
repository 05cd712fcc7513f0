// Package lfs is LuaFileSystem 1.8. Its calls block the worker, as they do on nginx.
package lfs

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
	"gateway/internal/sys/errlog"
)

// Open returns the module lfs, which like the original is a global too.
func Open(L *lua.LState) lua.LValue {
	module := lval.Functions{
		"attributes": attributes(unix.Stat), "symlinkattributes": attributes(unix.Lstat),
		"dir": dir, "lock_dir": lockDir, "chdir": chdir, "currentdir": currentDir, "link": link, "touch": touch,
		"mkdir":  func(L *lua.LState) int { return outcome(L, unix.Mkdir(checkPath(L, 1), 0o775)) },
		"rmdir":  func(L *lua.LState) int { return outcome(L, unix.Rmdir(checkPath(L, 1))) },
		"lock":   func(L *lua.LState) int { return lock(L, lval.CheckString(L, 2), 3) },
		"unlock": func(L *lua.LState) int { return lock(L, "u", 2) },
		"setmode": func(L *lua.LState) int {
			stdlib.CheckOSFile(L)
			lval.CheckOption(L, 2, "", "binary", "text")
			return lval.Return(L, lua.LTrue, lua.LString("binary"))
		},
	}.Table(L)
	lval.SetString(module, "_VERSION", lua.LString("LuaFileSystem 1.8.0"))
	lval.SetString(L.G.Global, "lfs", module)
	return module
}

// checkPath returns argument n up to its first NUL, which is all that C sees.
func checkPath(L *lua.LState, n int) string {
	path, _, _ := strings.Cut(lval.CheckString(L, n), "\x00")
	return path
}

func errnoOf(err error) syscall.Errno {
	errno := syscall.EIO
	errors.As(err, &errno)
	return errno
}

func strerror(err error) string { return errlog.Strerror(errnoOf(err)) }

// failure returns nil, C's text for err behind a prefix, and its number.
func failure(L *lua.LState, prefix string, err error) int {
	return lval.Fail(L, prefix+strerror(err)) + lval.Return(L, lval.Int(int(errnoOf(err))))
}

func outcome(L *lua.LState, err error) int {
	if err != nil {
		return failure(L, "", err)
	}
	return lval.Return(L, lua.LTrue)
}

func chdir(L *lua.LState) int {
	path := checkPath(L, 1)
	if err := os.Chdir(path); err != nil {
		return lval.Fail(L, "Unable to change working directory to '"+path+"'\n"+strerror(err)+"\n")
	}
	return lval.Return(L, lua.LTrue)
}

func currentDir(L *lua.LState) int {
	path, err := unix.Getwd()
	if err != nil {
		return failure(L, "get_dir getcwd() failed: ", err)
	}
	return lval.Return(L, lua.LString(path))
}

func link(L *lua.LState) int {
	create := unix.Link
	if lval.Truthy(lval.Arg(L, 3)) {
		create = unix.Symlink
	}
	return outcome(L, create(checkPath(L, 1), checkPath(L, 2)))
}

func touch(L *lua.LState) int {
	var times []unix.Timeval // none stands for now
	if L.GetTop() > 1 {
		access := lval.OptNumber(L, 2, 0)
		times = []unix.Timeval{{Sec: int64(access)}, {Sec: int64(lval.OptNumber(L, 3, access))}}
	}
	return outcome(L, unix.Utimes(checkPath(L, 1), times))
}

// lock takes the range from argument n on. The lock belongs to the open file and not to the
// process, or workers would not keep each other out.
func lock(L *lua.LState, mode string, n int) int {
	file := stdlib.CheckOSFile(L)
	request := unix.Flock_t{Start: int64(lval.OptNumber(L, n, 0)), Len: int64(lval.OptNumber(L, n+1, 0))}
	switch {
	case strings.HasPrefix(mode, "r"):
		request.Type = unix.F_RDLCK
	case strings.HasPrefix(mode, "w"):
		request.Type = unix.F_WRLCK
	case strings.HasPrefix(mode, "u"):
		request.Type = unix.F_UNLCK
	default:
		lval.Error(L, "lock: invalid mode")
	}
	setOpenFileLock := 37 // F_OFD_SETLK, which x/sys names only for Linux
	if runtime.GOOS == "darwin" {
		setOpenFileLock = 90
	}
	if err := unix.FcntlFlock(file.Fd(), setOpenFileLock, &request); err != nil {
		return lval.Fail(L, strerror(err))
	}
	return lval.Return(L, lua.LTrue)
}
