// Package strbuf owns LuaJIT's string.buffer module and its serialisation format.
// The methods that hand out C pointers are refused.
package strbuf

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// metatableKey is the registry's name for the metatable of buffers.
const metatableKey = "string.buffer"

// buffer is a queue of bytes.
type buffer struct {
	data []byte
	read int // how much of data has been consumed
	// words and metatables are encoded by their place in these lists.
	words, metatables []lua.LValue
}

// CloneForWorker gives each worker its own buffer.
func (b *buffer) CloneForWorker(copied func(lua.LValue) lua.LValue) any {
	clone := &buffer{data: slices.Clone(b.unread()), words: b.words}
	for _, t := range b.metatables {
		clone.metatables = append(clone.metatables, copied(t))
	}
	return clone
}

// VisitValues keeps coroutines in the metatables alive.
func (b *buffer) VisitValues(visit func(lua.LValue)) {
	for _, t := range b.metatables {
		visit(t)
	}
}

func (b *buffer) unread() []byte { return b.data[b.read:] }

func (b *buffer) reset() { b.data, b.read = b.data[:0], 0 }

// take consumes up to n bytes. They are valid until the next write.
func (b *buffer) take(n int) []byte {
	part := b.unread()[:min(n, len(b.unread()))]
	b.read += len(part)
	return part
}

func (b *buffer) write(L *lua.LState, s string) {
	if len(b.unread())+len(s) > lval.MaxStringLength {
		lval.Error(L, "not enough memory")
	}
	if b.read > len(b.data)/2 {
		b.data, b.read = append(b.data[:0], b.unread()...), 0
	}
	b.data = append(b.data, s...)
}

// Open returns the module.
func Open(L *lua.LState) lua.LValue {
	methods := table(L, map[string]lua.LGFunction{
		"reset":  chained(func(_ *lua.LState, b *buffer) { b.reset() }),
		"free":   chained(func(_ *lua.LState, b *buffer) { b.data, b.read = nil, 0 }),
		"skip":   chained(func(L *lua.LState, b *buffer) { b.take(checkSize(L, 2)) }),
		"set":    chained(func(L *lua.LState, b *buffer) { s := lval.CheckString(L, 2); b.reset(); b.write(L, s) }),
		"put":    chained(put),
		"putf":   chained(putf),
		"encode": chained(func(L *lua.LState, b *buffer) { b.encode(L, lval.CheckAny(L, 2)) }),
		"decode": func(L *lua.LState) int { return push(L, check(L).decode(L)) },
		"get":    get,

		"tostring":   toString,
		"__tostring": toString,
		"__len":      func(L *lua.LState) int { return push(L, lval.Int(len(check(L).unread()))) },
		"__concat":   concat,

		"commit": needsFFI, "putcdata": needsFFI, "ref": needsFFI, "reserve": needsFFI,
	})
	lval.SetString(methods, "__index", methods)
	lval.SetString(methods, "__metatable", lua.LString("buffer"))
	lval.SetString(L.G.Registry, metatableKey, methods)
	return table(L, map[string]lua.LGFunction{"new": newBuffer, "encode": encodeString, "decode": decodeString})
}

func table(L *lua.LState, functions map[string]lua.LGFunction) *lua.LTable {
	t := lval.NewTable(0, len(functions))
	for name, fn := range functions {
		lval.SetString(t, name, L.NewFunction(fn))
	}
	return t
}

func push(L *lua.LState, v lua.LValue) int {
	L.Push(v)
	return 1
}

func check(L *lua.LState) *buffer { return lval.CheckUserData[*buffer](L, 1, "buffer") }

func checkSize(L *lua.LState, n int) int {
	size := lval.CheckInt(L, n)
	if size < 0 {
		lval.ArgError(L, n, "number out of range")
	}
	return size
}

// chained makes a method that returns its buffer.
func chained(do func(*lua.LState, *buffer)) lua.LGFunction {
	return func(L *lua.LState) int {
		do(L, check(L))
		return push(L, L.Get(1))
	}
}

func needsFFI(L *lua.LState) int {
	return lval.Error(L, "this method works on C memory: the FFI is not available (see docs/lua.md)")
}

// newBuffer is buffer.new([size] [, options]). The size is only a hint.
func newBuffer(L *lua.LState) int {
	b, n := new(buffer), 1
	if L.Get(1).Type() != lua.LTTable {
		lval.OptInt(L, 1, 0)
		n++
	}
	if options := lval.OptTable(L, n); options != nil {
		b.words, b.metatables = list(options.RawGetString("dict")), list(options.RawGetString("metatable"))
	}
	return push(L, &lua.LUserData{Value: b, Metatable: L.G.Registry.RawGetString(metatableKey)})
}

func list(v lua.LValue) (items []lua.LValue) {
	if t, ok := v.(*lua.LTable); ok {
		for i := range lval.Len(t) {
			items = append(items, lval.GetInt(t, i+1))
		}
	}
	return items
}

func put(L *lua.LState, b *buffer) {
	for n := 2; n <= L.GetTop(); n++ {
		s, ok := lval.AsString(L.Get(n))
		if !ok {
			if lval.IsNil(lval.Metamethod(L, L.Get(n), "__tostring")) {
				lval.TypeError(L, n, "string/number/__tostring")
			}
			s = lval.ToString(L, L.Get(n))
		}
		b.write(L, s)
	}
}

func putf(L *lua.LState, b *buffer) {
	format := lval.Index(L, luart.Require(L, "string"), lua.LString("format"))
	b.write(L, lval.RawString(lval.Call1(L, format, slices.Clone(lval.Args(L)[1:])...)))
}

func get(L *lua.LState) int {
	b, top := check(L), max(L.GetTop(), 2)
	L.SetTop(top)
	for n := 2; n <= top; n++ {
		size := len(b.unread())
		if !lval.IsNil(L.Get(n)) {
			size = checkSize(L, n)
		}
		L.Replace(n, lua.LString(b.take(size)))
	}
	return top - 1
}

func toString(L *lua.LState) int { return push(L, lua.LString(check(L).unread())) }

func concat(L *lua.LState) int {
	operands := []lua.LValue{L.Get(1), L.Get(2)}
	for i, v := range operands {
		if ud, ok := v.(*lua.LUserData); ok {
			if b, ok := ud.Value.(*buffer); ok {
				operands[i] = lua.LString(b.unread())
			}
		}
	}
	return push(L, lval.Concat(L, operands...))
}

func encodeString(L *lua.LState) int {
	var b buffer
	b.encode(L, lval.CheckAny(L, 1))
	return push(L, lua.LString(b.data))
}

func decodeString(L *lua.LState) int {
	b := buffer{data: []byte(lval.CheckString(L, 1))}
	v := b.decode(L)
	if len(b.unread()) > 0 {
		return lval.Error(L, "left-over data in buffer")
	}
	return push(L, v)
}
