package lfs

import (
	"os"
	"runtime"
	"sync"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
)

// listing is a folder's names, read at once so that a loop which is left early keeps no descriptor.
type listing struct {
	names  []string
	closed bool
}

var listingClass = lval.NewClass("directory metatable", func(l *listing, _ func(lua.LValue) lua.LValue) *listing {
	return &listing{l.names, l.closed}
}, lval.NoValues)

func readNames(path string) ([]string, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	names, err := folder.Readdirnames(0)
	return append([]string{".", ".."}, names...), err
}

func dir(L *lua.LState) int {
	path := checkPath(L, 1)
	names, err := readNames(path)
	if err != nil {
		lval.Errorf(L, "cannot open %s: %s", path, strerror(err))
	}
	methods := listingClass.Metatable(L, func() lval.Functions {
		return lval.Functions{"next": nextName, "close": func(L *lua.LState) int {
			*listingClass.Check(L, 1) = listing{closed: true}
			return 0
		}}
	})
	return lval.Return(L, lval.GetString(methods, "next"), listingClass.New(&listing{names: names}, methods))
}

func nextName(L *lua.LState) int {
	l := listingClass.Check(L, 1)
	if l.closed {
		lval.ArgError(L, 1, "closed directory")
	}
	if len(l.names) == 0 {
		l.closed = true
		return 0
	}
	name := l.names[0]
	l.names = l.names[1:]
	return lval.Return(L, lua.LString(name))
}

// dirLock is a link that is removed by free, or when the lock is collected.
type dirLock struct{ free func() }

var lockClass = lval.NewClass[*dirLock]("lock metatable", lval.Shared, lval.NoValues)

func lockDir(L *lua.LState) int {
	path := checkPath(L, 1) + "/lockfile.lfs"
	if err := unix.Symlink("lock", path); err != nil {
		return lval.Fail(L, strerror(err))
	}
	held := &dirLock{sync.OnceFunc(func() { _ = os.Remove(path) })}
	runtime.AddCleanup(held, func(free func()) { free() }, held.free)
	return lval.Return(L, lockClass.New(held, lockClass.Metatable(L, func() lval.Functions {
		return lval.Functions{"free": func(L *lua.LState) int {
			lockClass.Check(L, 1).free()
			return 0
		}}
	})))
}
