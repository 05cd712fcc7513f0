package lval

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

func isText(v lua.LValue) bool {
	switch v.(type) {
	case lua.LString, lua.LNumber:
		return true
	}
	return false
}

// Concat joins one or more values as .. does, from the right, with __concat.
func Concat(L *lua.LState, values ...lua.LValue) lua.LValue {
	if joined := joinStrings(values); joined != nil {
		return joined
	}
	right := values[len(values)-1]
	for end := len(values) - 1; end > 0; {
		start := end
		if isText(right) {
			for start > 0 && isText(values[start-1]) {
				start--
			}
		}
		if start < end {
			right, end = join(L, values[start:end], right), start
			continue
		}
		end--
		left := values[end]
		method := binaryMetamethod(L, left, right, "__concat")
		if IsNil(method) {
			if isText(left) {
				operandError(L, "concatenate", right, end+1)
			}
			operandError(L, "concatenate", left, end)
		}
		right = Call1(L, method, left, right)
	}
	return right
}

// joinStrings returns Go's nil unless the values are strings, and short together.
func joinStrings(values []lua.LValue) lua.LValue {
	size := 0
	for _, v := range values {
		s, ok := v.(lua.LString)
		if size += len(s); !ok || size > shortTextMax {
			return nil
		}
	}
	joined, room := blankText(size)
	for _, v := range values {
		room = room[copy(room, v.(lua.LString)):]
	}
	return joined
}

func join(L *lua.LState, values []lua.LValue, last lua.LValue) lua.LValue {
	size := textSize(last)
	for _, v := range values {
		size += textSize(v)
	}
	if size > MaxStringLength {
		runError(L, "string length overflow")
	}
	if size <= shortTextMax {
		var storage [shortTextMax]byte
		out := storage[:0]
		for _, v := range values {
			out = appendText(out, v)
		}
		return Text(appendText(out, last))
	}
	out := make([]byte, 0, size)
	for _, v := range values {
		out = appendText(out, v)
	}
	out = appendText(out, last)
	return lua.LString(unsafe.String(unsafe.SliceData(out), len(out)))
}

// textSize is exact for a string, and enough for most numbers.
func textSize(v lua.LValue) int {
	if s, ok := v.(lua.LString); ok {
		return len(s)
	}
	return 14
}

func appendText(out []byte, v lua.LValue) []byte {
	switch v := v.(type) {
	case lua.LString:
		return append(out, v...)
	case lua.LNumber:
		return AppendNumber(out, float64(v))
	}
	return out
}
