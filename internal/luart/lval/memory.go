package lval

import (
	"slices"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/sys/gcpace"
)

const largeBlock = gcpace.LargeBlock

// errorMemory is the type of the error "not enough memory".
const errorMemory = lua.ApiErrorError

// OutOfMemory raises "not enough memory". It does not return.
func OutOfMemory() {
	panic(&lua.ApiError{Type: errorMemory, Object: lua.LString("not enough memory")})
}

// HasRoom reports whether a script may have a string or another block of n bytes.
func HasRoom(n int) bool { return n < largeBlock || n <= MaxStringLength && gcpace.Admit(n) }

// CheckRoom raises an error unless a script may have n bytes in one block.
func CheckRoom(n int) {
	if !HasRoom(n) {
		OutOfMemory()
	}
}

// CheckAppend is CheckRoom for adding n bytes to buffer.
func CheckAppend(buffer []byte, n int) {
	if size := len(buffer) + n; size > cap(buffer) || size > MaxStringLength {
		CheckRoom(size)
	}
}

// Grow is slices.Grow, after CheckAppend.
func Grow(buffer []byte, n int) []byte {
	CheckAppend(buffer, n)
	return slices.Grow(buffer, n)
}

// AppendText is append, after CheckAppend.
func AppendText(buffer []byte, s string) []byte {
	CheckAppend(buffer, len(s))
	return append(buffer, s...)
}

// checkValues is CheckRoom for a part of a table, which may be larger than any string.
func checkValues(n int) {
	if size := n * int(unsafe.Sizeof(Value{})); size >= largeBlock && !gcpace.Admit(size) {
		OutOfMemory()
	}
}

// Piece returns s, a part of something larger, as a Lua string that keeps nothing else alive.
func Piece(s string) lua.LValue { return Text(unsafe.Slice(unsafe.StringData(s), len(s))) }
