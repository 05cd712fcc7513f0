package ffi

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart/lval"
)

// cdata is a C value, or a C type. It never changes; the memory that it points at does.
type cdata struct {
	t *ctype.Type
	// word is the value of a number or a pointer, or the place of an array or a struct.
	word
	isType bool
}

// word is a C number's bits, or a pointer.
type word struct {
	bits uint64
	pointer
}

var cdataClass = lval.NewClass("cdata", (*cdata).clone, (*cdata).visit).AsCData()

func (c *cdata) clone(copied func(lua.LValue) lua.LValue) *cdata {
	return &cdata{c.t, word{c.bits, c.pointer.clone(copied)}, c.isType}
}

func (c *cdata) visit(visit func(lua.LValue)) {
	if c.owner != nil {
		visit(c.owner)
	}
}

// Number implements lval.Scalar.
func (c *cdata) Number() lua.LValue {
	if c.isType || !isNumber(c.t) {
		return lua.LNil
	}
	return numberOf(c.t, c.bits)
}

func isNumber(t *ctype.Type) bool {
	return t.Kind == ctype.Bool || t.Kind == ctype.Integer || t.Kind == ctype.Float
}

func isAggregate(t *ctype.Type) bool { return t.Kind == ctype.Array || t.Kind == ctype.Struct }

func isWide(t *ctype.Type) bool { return t.Kind == ctype.Integer && t.Size() == 8 }

// target returns the type of what c points at, or nil if c does not convert to a pointer.
func (c *cdata) target() *ctype.Type {
	switch {
	case c.isType || isNumber(c.t):
		return nil
	case c.t.Kind == ctype.Struct:
		return c.t
	}
	return c.t.Elem
}

func numberOf(t *ctype.Type, bits uint64) lua.LValue {
	switch {
	case t.Kind == ctype.Float && t.Size() == 4:
		return lval.Number(float64(math.Float32frombits(uint32(bits))))
	case t.Kind == ctype.Float:
		return lval.Number(math.Float64frombits(bits))
	case isWide(t):
		return lval.Wide{Bits: bits, Unsigned: t.Unsigned}.Box()
	}
	return lval.Int(int(t.Wrap(int64(bits))))
}

// box returns a cdata of type t.
func (v *vm) box(t *ctype.Type, w word) lua.LValue {
	if isWide(t) {
		return numberOf(t, w.bits)
	}
	return cdataClass.New(&cdata{t: t, word: w}, v.metatable)
}

// toLua is box, except that what fits a Lua number or boolean becomes one.
func (v *vm) toLua(t *ctype.Type, w word) lua.LValue {
	switch {
	case t.Kind == ctype.Bool:
		return lval.Bool(byte(w.bits) != 0)
	case isNumber(t):
		return numberOf(t, w.bits)
	}
	return v.box(t, w)
}

// load returns the value of type t at p. An array or a struct is not copied.
func (v *vm) load(t *ctype.Type, p pointer) lua.LValue {
	switch {
	case isAggregate(t):
		return v.box(t, word{pointer: p})
	case t.Kind == ctype.Pointer:
		return v.box(t, word{pointer: v.loadPointer(p)})
	}
	return v.toLua(t, word{bits: v.loadBits(p, t.Size())})
}

// describe names a value's type for a message.
func describe(value lua.LValue) string {
	if t := typeOf(value); t != nil {
		return t.String()
	}
	return lval.TypeName(value)
}

// typeOf returns the type of a cdata, or nil.
func typeOf(value lua.LValue) *ctype.Type {
	if c, ok := cdataClass.Of(value); ok {
		return c.t
	}
	w, ok := lval.WideOf(value)
	switch {
	case !ok:
		return nil
	case w.Unsigned:
		return ctype.Uint64
	}
	return ctype.Int64
}
