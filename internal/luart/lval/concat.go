package lval

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

func (v Value) isText() bool { return v.IsString() || v.IsNumber() }

// Concat joins the n registers from first on as .. does, from the right, with __concat.
func (a *Activation) Concat(first, n int) Value {
	right := *a.R(first + n - 1)
	for end := n - 1; end > 0; {
		start := end
		if right.isText() {
			for start > 0 && a.R(first+start-1).isText() {
				start--
			}
		}
		if start < end {
			*a.R(first + end) = right
			right, end = join(a.thread.L, a.Window(first+start, end-start+1)), start
			continue
		}
		end--
		left := *a.R(first + end)
		handler := a.thread.binaryHandler(left, right, &concatEvent)
		if handler.IsNil() {
			if left.isText() {
				operandError(a.thread.L, "concatenate", right, end+1)
			}
			operandError(a.thread.L, "concatenate", left, end)
		}
		right = a.Apply(handler, left, right)
	}
	return right
}

// join joins strings and numbers.
func join(L *lua.LState, values []Value) Value {
	const numberSize = 14 // enough for most
	size, numbers := 0, 0
	for _, v := range values {
		if v.IsNumber() {
			numbers++
		} else {
			size += len(v.Str())
		}
	}
	if size > MaxStringLength {
		runError(L, "string length overflow")
	}
	CheckRoom(size)
	if numbers == 0 {
		joined, room := blankText(size)
		for _, v := range values {
			room = room[copy(room, v.Str()):]
		}
		return words(joined)
	}
	size += numbers * numberSize
	if size <= 2*shortTextMax {
		var storage [2 * shortTextMax]byte
		return words(Text(appendTexts(storage[:0], values)))
	}
	out := appendTexts(make([]byte, 0, size), values)
	return words(lua.LString(unsafe.String(unsafe.SliceData(out), len(out))))
}

func appendTexts(out []byte, values []Value) []byte {
	for _, v := range values {
		if v.IsNumber() {
			out = AppendNumber(out, v.Float())
		} else {
			out = append(out, v.Str()...)
		}
	}
	return out
}

// Concat returns x .. y, with __concat.
func Concat(L *lua.LState, x, y lua.LValue) lua.LValue {
	a := Running(L)
	at := a.top()
	Push(L, x)
	Push(L, y)
	a.Reserve(at + 2)
	*a.R(at), *a.R(at + 1) = Unbox(x), Unbox(y)
	joined := a.Concat(at, 2)
	a.thread.file.Top -= 2
	return joined.Box()
}
