package lval

import (
	"hash/maphash"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"
)

// interned holds a name for each slot, the last one asked for, so it never grows.
var (
	interned   [4096]atomic.Pointer[lua.LValue]
	internSeed = maphash.MakeSeed()
)

// Intern returns s as a Lua string. Equal names mostly get the same copy, in all
// chunks and VMs, which is compared by address and stays in the processor's cache.
func Intern(s string) lua.LValue {
	if len(s) > longestName {
		return lua.LString(s)
	}
	slot := &interned[maphash.String(internSeed, s)%uint64(len(interned))]
	if known := slot.Load(); known != nil && *known == lua.LString(s) {
		return *known
	}
	name := Text([]byte(s))
	slot.Store(&name)
	return name
}
