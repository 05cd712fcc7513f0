package lval

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// A string in an interface is a pointer to its header, so making one from bytes
// takes two allocations. A short one is given its header and its bytes in one.
type shortText[Bytes [16]byte | [32]byte | [48]byte | [shortTextMax]byte] struct {
	header lua.LString
	bytes  Bytes
}

const shortTextMax = 80

func newShortText[Bytes [16]byte | [32]byte | [48]byte | [shortTextMax]byte](b []byte) *lua.LString {
	t := new(shortText[Bytes])
	storage := (*byte)(unsafe.Pointer(&t.bytes))
	t.header = lua.LString(unsafe.String(storage, copy(unsafe.Slice(storage, len(b)), b)))
	return &t.header
}

// Text returns a copy of b as a Lua string.
func Text(b []byte) lua.LValue {
	var header *lua.LString
	switch n := len(b); {
	case n == 0 || n > shortTextMax:
		return lua.LString(b)
	case n <= 16:
		header = newShortText[[16]byte](b)
	case n <= 32:
		header = newShortText[[32]byte](b)
	case n <= 48:
		header = newShortText[[48]byte](b)
	default:
		header = newShortText[[shortTextMax]byte](b)
	}
	var value lua.LValue = lua.LString("")
	(*[2]unsafe.Pointer)(unsafe.Pointer(&value))[1] = unsafe.Pointer(header)
	return value
}
