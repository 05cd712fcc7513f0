package lval

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// A string in an interface is a pointer to its header, so making one from bytes
// takes two allocations. A short one is given its header and its bytes in one.
// The header points only into its own allocation, which the collector need not
// be told: an object without pointers is cheaper to make, and is never scanned.
type shortText[Bytes textBytes] struct {
	data   uintptr
	length int
	bytes  Bytes
}

type textBytes interface {
	[16]byte | [32]byte | [48]byte | [shortTextMax]byte
}

const shortTextMax = 80

func newShortText[Bytes textBytes](n int) (header unsafe.Pointer, storage []byte) {
	t := new(shortText[Bytes])
	t.data, t.length = uintptr(unsafe.Pointer(&t.bytes)), n
	return unsafe.Pointer(t), unsafe.Slice((*byte)(unsafe.Pointer(&t.bytes)), n)
}

// blankText returns a Lua string of n bytes, and those bytes, to be filled in at once.
// Were it inlined, a short text could be put on a stack, and moved with it.
//
//go:noinline
func blankText(n int) (lua.LValue, []byte) {
	var header unsafe.Pointer
	var storage []byte
	switch {
	case n == 0 || n > shortTextMax:
		storage = make([]byte, n)
		return lua.LString(unsafe.String(unsafe.SliceData(storage), n)), storage
	case n <= 16:
		header, storage = newShortText[[16]byte](n)
	case n <= 32:
		header, storage = newShortText[[32]byte](n)
	case n <= 48:
		header, storage = newShortText[[48]byte](n)
	default:
		header, storage = newShortText[[shortTextMax]byte](n)
	}
	var value lua.LValue = lua.LString("")
	(*[2]unsafe.Pointer)(unsafe.Pointer(&value))[1] = header
	return value, storage
}

// Text returns a copy of b as a Lua string.
func Text(b []byte) lua.LValue {
	if len(b) > shortTextMax {
		return lua.LString(b)
	}
	value, storage := blankText(len(b))
	copy(storage, b)
	return value
}
