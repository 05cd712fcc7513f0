// Package strbuf owns LuaJIT's string.buffer module and its serialisation format.
// The methods that hand out C pointers are refused.
package strbuf

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// buffer is a queue of bytes.
type buffer struct {
	data []byte
	read int // how much of data has been consumed
	// words and metatables are encoded by their place in these lists.
	words, metatables []lua.LValue
}

var class = lval.NewClass("buffer", (*buffer).clone, (*buffer).visit)

// clone gives each worker its own buffer.
func (b *buffer) clone(copied func(lua.LValue) lua.LValue) *buffer {
	clone := &buffer{data: slices.Clone(b.unread()), words: b.words}
	for _, t := range b.metatables {
		clone.metatables = append(clone.metatables, copied(t))
	}
	return clone
}

// visit keeps coroutines in the metatables alive.
func (b *buffer) visit(visit func(lua.LValue)) {
	for _, t := range b.metatables {
		visit(t)
	}
}

// Size implements lval.Sized.
func (b *buffer) Size() int { return cap(b.data) }

func (b *buffer) unread() []byte { return b.data[b.read:] }

func (b *buffer) reset() { b.data, b.read = b.data[:0], 0 }

// take consumes up to n bytes. They are valid until the next write.
func (b *buffer) take(n int) []byte {
	part := b.unread()[:min(n, len(b.unread()))]
	b.read += len(part)
	return part
}

func (b *buffer) write(L *lua.LState, s string) {
	lval.CheckAppend(b.unread(), len(s))
	if b.read > len(b.data)/2 {
		b.data, b.read = append(b.data[:0], b.unread()...), 0
	}
	b.data = append(b.data, s...)
}

func methods() lval.Functions {
	return lval.Functions{
		"reset":  chained(func(_ *lua.LState, b *buffer) { b.reset() }),
		"free":   chained(func(_ *lua.LState, b *buffer) { b.data, b.read = nil, 0 }),
		"skip":   chained(func(L *lua.LState, b *buffer) { b.take(checkSize(L, 2)) }),
		"set":    chained(func(L *lua.LState, b *buffer) { s := lval.CheckString(L, 2); b.reset(); b.write(L, s) }),
		"put":    chained(put),
		"putf":   chained(putf),
		"encode": chained(func(L *lua.LState, b *buffer) { b.encode(L, lval.CheckAny(L, 2)) }),
		"decode": func(L *lua.LState) int { return lval.Return(L, class.Check(L, 1).decode(L)) },
		"get":    get,

		"tostring":   toString,
		"__tostring": toString,
		"__len":      func(L *lua.LState) int { return lval.Return(L, lval.Int(len(class.Check(L, 1).unread()))) },
		"__concat":   concat,

		"commit": needsFFI, "putcdata": needsFFI, "ref": needsFFI, "reserve": needsFFI,
	}
}

// Open returns the module.
func Open(L *lua.LState) lua.LValue {
	lval.SetString(class.Metatable(L, methods), "__metatable", lua.LString("buffer"))
	return lval.Functions{"new": newBuffer, "encode": encodeString, "decode": decodeString}.Table(L)
}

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
		do(L, class.Check(L, 1))
		return lval.Return(L, L.Get(1))
	}
}

func needsFFI(L *lua.LState) int {
	return lval.Error(L, "this method works on C memory, which a buffer does not offer (see docs/lua.md)")
}

// newBuffer is buffer.new([size] [, options]). The size is only a hint.
func newBuffer(L *lua.LState) int {
	b, n := new(buffer), 1
	if L.Get(1).Type() != lua.LTTable {
		lval.OptInt(L, 1, 0)
		n++
	}
	if options := lval.OptTable(L, n); options != nil {
		b.words, b.metatables = list(lval.GetString(options, "dict")), list(lval.GetString(options, "metatable"))
	}
	return lval.Return(L, class.New(b, class.Metatable(L, methods)))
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
	b, top := class.Check(L, 1), max(L.GetTop(), 2)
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

func toString(L *lua.LState) int { return lval.Return(L, lua.LString(class.Check(L, 1).unread())) }

func concat(L *lua.LState) int {
	operands := []lua.LValue{L.Get(1), L.Get(2)}
	for i, v := range operands {
		if b, ok := class.Of(v); ok {
			operands[i] = lua.LString(b.unread())
		}
	}
	return lval.Return(L, lval.Concat(L, operands[0], operands[1]))
}

func encodeString(L *lua.LState) int {
	var b buffer
	b.encode(L, lval.CheckAny(L, 1))
	return lval.Return(L, lua.LString(b.data))
}

func decodeString(L *lua.LState) int {
	b := buffer{data: []byte(lval.CheckString(L, 1))}
	v := b.decode(L)
	if len(b.unread()) > 0 {
		return lval.Error(L, "left-over data in buffer")
	}
	return lval.Return(L, v)
}
