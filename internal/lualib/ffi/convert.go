package ffi

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// convert turns a Lua value into a number or a pointer of type t. A cast allows more than an assignment.
func (v *vm) convert(t *ctype.Type, value lua.LValue, cast bool) word {
	w, ok := tryConvert(t, value, cast)
	if !ok {
		v.cannotConvert(value, t)
	}
	return w
}

func (v *vm) cannotConvert(value lua.LValue, t *ctype.Type) {
	if _, isFunction := value.(*lua.LFunction); isFunction && t.Kind == ctype.Pointer {
		v.fail("callbacks are not supported" + seeDocs)
	}
	v.fail("cannot convert '%s' to '%s'", describe(value), t)
}

func tryConvert(t *ctype.Type, value lua.LValue, cast bool) (w word, ok bool) {
	switch {
	case t.Kind == ctype.Pointer:
		w.pointer, ok = toPointer(t.Elem, value, cast)
		if !ok && cast {
			var address uint64
			address, ok = toBits(ctype.Uint64, value)
			w.offset = int(address)
		}
	case isNumber(t):
		w.bits, ok = toBits(t, value)
		if !ok && cast && t.Kind != ctype.Float {
			var p pointer
			p, ok = toPointer(ctype.VoidType, value, true)
			w.bits, _ = toBits(t, lval.Wide{Bits: p.address()}.Box())
		}
	}
	return w, ok
}

func toBits(t *ctype.Type, value lua.LValue) (uint64, bool) {
	if b, isBool := value.(lua.LBool); isBool {
		value = lua.LNumber(bitOf(bool(b)))
	}
	f, ok := lval.CNumber(value)
	switch {
	case t.Kind == ctype.Bool:
		return bitOf(f != 0), ok
	case t.Kind == ctype.Float && t.Size() == 4:
		return uint64(math.Float32bits(float32(f))), ok
	case t.Kind == ctype.Float:
		return math.Float64bits(f), ok
	}
	w, isExact := lval.CInteger(value)
	if !isExact {
		w.Bits = lval.Truncate(f, t.Unsigned)
	}
	return uint64(t.Wrap(int64(w.Bits))), ok
}

func bitOf(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func isByte(t *ctype.Type) bool { return t.Kind == ctype.Integer && t.Size() == 1 }

func toPointer(target *ctype.Type, value lua.LValue, cast bool) (pointer, bool) {
	if s, ok := value.(lua.LString); ok {
		return pointAt(string(s)), cast || target.Const && (target.Kind == ctype.Void || isByte(target))
	}
	if c, ok := cdataClass.Of(value); ok && c.target() != nil {
		return c.pointer, cast || assignable(target, c.target())
	}
	return pointer{}, lval.IsNil(value) || value == luart.Null
}

// assignable reports whether a pointer to from converts to a pointer to to.
func assignable(to, from *ctype.Type) bool {
	switch {
	case from.Const && !to.Const:
		return false
	case to.Kind == ctype.Void || from.Kind == ctype.Void:
		return true
	case to.Kind == ctype.Integer && from.Kind == ctype.Integer:
		return to.Size() == from.Size()
	case to.Kind == ctype.Pointer && from.Kind == ctype.Pointer:
		return assignable(to.Elem.AsConst(), from.Elem)
	}
	return to.Same(from)
}

// store converts value to t and writes it at p.
func (v *vm) store(t *ctype.Type, p pointer, value lua.LValue) {
	switch {
	case t.Kind == ctype.Pointer:
		v.storePointer(p, v.convert(t, value, false).pointer)
	case isNumber(t):
		v.storeBits(p, t.Size(), v.convert(t, value, false).bits)
	case !v.storeWhole(t, p, value):
		v.cannotConvert(value, t)
	}
}

// extent returns the size of the array or struct at p. One of variable length fills its block.
func (v *vm) extent(t *ctype.Type, p pointer) int {
	if t.Size() == ctype.Unknown {
		return len(v.rest(p))
	}
	return t.Size()
}

// storeWhole sets an array or a struct from a table, a string or another of its type.
func (v *vm) storeWhole(t *ctype.Type, p pointer, value lua.LValue) bool {
	size := v.extent(t, p)
	if c, ok := cdataClass.Of(value); ok && !c.isType && c.t.Same(t) {
		v.move(p, c.pointer, min(size, v.extent(c.t, c.pointer)))
		return true
	}
	if s, ok := value.(lua.LString); ok && t.Kind == ctype.Array && isByte(t.Elem) {
		copy(v.writable(p, size), s+"\x00")
		return true
	}
	table, ok := value.(*lua.LTable)
	if !ok {
		return false
	}
	v.fill(p, size, 0)
	var items []lua.LValue
	for i := int(bitOf(lval.IsNil(lval.GetInt(table, 0)))); !lval.IsNil(lval.GetInt(table, i)); i++ {
		items = append(items, lval.GetInt(table, i))
	}
	switch {
	case t.Kind == ctype.Array:
		v.storeElements(t, p, items, t.Count != ctype.Unknown)
	case len(items) > 0:
		v.storeFields(t, p, items)
	default:
		v.storeNamed(t, p, table)
	}
	return true
}

// storeElements sets an array's first elements. If spread is set, a single item is repeated.
func (v *vm) storeElements(t *ctype.Type, p pointer, items []lua.LValue, spread bool) {
	step, size := t.Elem.Size(), v.extent(t, p)
	if len(items)*step > size {
		v.fail("too many initializers for '%s'", t)
	}
	for i, item := range items {
		v.store(t.Elem, p.plus(i*step), item)
	}
	for done := step; spread && len(items) == 1 && done < size; done *= 2 {
		v.move(p.plus(done), p, min(done, size-done))
	}
}

// storeFields sets fields in order, and returns the items that are left over.
func (v *vm) storeFields(t *ctype.Type, p pointer, items []lua.LValue) []lua.LValue {
	for _, f := range t.Fields() {
		if len(items) == 0 {
			break
		}
		if f.Name == "" {
			items = v.storeFields(f.Type, p.plus(f.Offset), items)
		} else {
			v.store(f.Type, p.plus(f.Offset), items[0])
			items = items[1:]
		}
		if t.IsUnion() {
			break
		}
	}
	return items
}

func (v *vm) storeNamed(t *ctype.Type, p pointer, table *lua.LTable) {
	for _, f := range t.Fields() {
		if f.Name == "" {
			v.storeNamed(f.Type, p.plus(f.Offset), table)
		} else if value := lval.GetString(table, f.Name); !lval.IsNil(value) {
			v.store(f.Type, p.plus(f.Offset), value)
			if t.IsUnion() {
				return
			}
		}
	}
}

// construct is ffi.new, with its arguments from first on.
func (v *vm) construct(t *ctype.Type, first int) lua.LValue {
	size := t.Size()
	if t.IsVariable() {
		size = t.SizeWith(v.integer(first))
		first++
	}
	if size == ctype.Unknown {
		lval.ArgError(v.L, 1, "size of C type is unknown or too large")
	}
	items := lval.Args(v.L)[min(first-1, v.L.GetTop()):]
	if isAggregate(t) {
		p := v.allocate(size)
		v.initialize(t, p, items)
		object := v.box(t, word{pointer: p})
		if t.Kind == ctype.Struct {
			v.setFinalizer(object, v.custom(object, "__gc"))
		}
		return object
	}
	if len(items) > 1 {
		v.fail("too many initializers for '%s'", t)
	}
	if len(items) == 0 {
		return v.box(t, word{})
	}
	return v.box(t, v.convert(t, items[0], false))
}

func (v *vm) initialize(t *ctype.Type, p pointer, items []lua.LValue) {
	switch {
	case len(items) == 0, len(items) == 1 && v.storeWhole(t, p, items[0]):
	case t.Kind == ctype.Array:
		v.storeElements(t, p, items, true)
	case len(v.storeFields(t, p, items)) > 0:
		v.fail("too many initializers for '%s'", t)
	}
}
