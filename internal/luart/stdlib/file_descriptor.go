package stdlib

import (
	"os"

	lua "github.com/yuin/gopher-lua"
)

// CheckOSFile returns the open file behind argument 1, a handle of the io library.
// It stays the handle's to close.
func CheckOSFile(L *lua.LState) *os.File { return checkFile(L).os }
