package lfs

import (
	"cmp"
	"io/fs"
	"os"
	"slices"

	lua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"gateway/internal/luart/lval"
)

var modeNames = map[uint32]string{
	unix.S_IFREG: "file", unix.S_IFDIR: "directory", unix.S_IFLNK: "link", unix.S_IFSOCK: "socket",
	unix.S_IFIFO: "named pipe", unix.S_IFCHR: "char device", unix.S_IFBLK: "block device",
}

type attribute struct {
	name  string
	value lua.LValue
}

func describe(path string, s *unix.Stat_t) []attribute {
	mode := cmp.Or(modeNames[uint32(s.Mode)&unix.S_IFMT], "other") //nolint:unconvert // 16 bits on macOS
	all := []attribute{
		{"mode", lua.LString(mode)}, {"dev", lua.LNumber(s.Dev)}, {"ino", lua.LNumber(s.Ino)},
		{"nlink", lua.LNumber(s.Nlink)}, {"uid", lua.LNumber(s.Uid)}, {"gid", lua.LNumber(s.Gid)},
		{"rdev", lua.LNumber(s.Rdev)}, {"access", lua.LNumber(s.Atim.Sec)}, {"modification", lua.LNumber(s.Mtim.Sec)},
		{"change", lua.LNumber(s.Ctim.Sec)}, {"size", lua.LNumber(s.Size)},
		{"permissions", lua.LString(fs.FileMode(s.Mode).Perm().String()[1:])},
		{"blocks", lua.LNumber(s.Blocks)}, {"blksize", lua.LNumber(s.Blksize)},
	}
	if mode == "link" {
		if target, err := os.Readlink(path); err == nil {
			all = append(all, attribute{"target", lua.LString(target)})
		}
	}
	return all
}

func attributes(stat func(string, *unix.Stat_t) error) lua.LGFunction {
	return func(L *lua.LState) int {
		path := checkPath(L, 1)
		var s unix.Stat_t
		if err := stat(path, &s); err != nil {
			return failure(L, "cannot obtain information from file '"+path+"': ", err)
		}
		all := describe(path, &s)
		if name, ok := lval.AsString(lval.Arg(L, 2)); ok {
			if i := slices.IndexFunc(all, func(a attribute) bool { return a.name == name }); i >= 0 {
				return lval.Return(L, all[i].value)
			}
			if name == "target" {
				return failure(L, "could not obtain link target: ", unix.EINVAL)
			}
			lval.Errorf(L, "invalid attribute name '%s'", name)
		}
		t, given := lval.Arg(L, 2).(*lua.LTable)
		if !given {
			t = lval.NewTable(0, len(all))
		}
		for _, a := range all {
			lval.SetString(t, a.name, a.value)
		}
		return lval.Return(L, t)
	}
}
