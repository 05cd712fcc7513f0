// Package ctype parses the C declarations that LuaJIT's ffi.cdef takes, and lays
// their types out as a 64-bit Unix compiler does. It knows nothing of Lua or of memory.
package ctype

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Kind is the family of a type.
type Kind uint8

// The kinds. A union is a Struct, and an enum an Integer.
const (
	Void Kind = iota
	Bool
	Integer
	Float
	Pointer
	Array
	Struct
	Function
)

const (
	// MaxSize bounds the size of a type, and so of one allocation.
	MaxSize = 1 << 30
	// Unknown is the size of void, of a function, of a struct with no body, and of what ends in [?] or [].
	Unknown = -1
	// maxDepth bounds how many types one is built from, one inside the other.
	maxDepth = 64
)

// Type is a C type. It never changes, so all workers may share it.
type Type struct {
	Kind            Kind
	Const, Unsigned bool
	// Elem is what a pointer points at, an array holds or a function returns.
	Elem *Type
	// Count is an array's length, or Unknown.
	Count int
	// Variable tells whether an array is declared with [?].
	Variable bool
	Params   []*Type
	Variadic bool
	// Record is the identity of a struct or union, which its const version shares.
	Record *Record

	name        string
	size, depth int
}

// Record is a struct or union. Its body may be declared later than its name, and
// then by each worker, so it is set once and atomically.
type Record struct {
	union bool
	body  atomic.Pointer[body]
}

type body struct {
	fields                    []Field
	size, align, depth, count int
}

// Field is a member of a struct or union. A nested one may have no name.
type Field struct {
	Name   string
	Type   *Type
	Offset int
}

func integer(name string, size int, unsigned bool) *Type {
	return &Type{Kind: Integer, name: name, size: size, Unsigned: unsigned}
}

// The basic types.
var (
	VoidType = &Type{Kind: Void, name: "void", size: Unknown}
	Char     = integer("char", 1, false)
	Int      = integer("int", 4, false)
	Int64    = integer("int64_t", 8, false)
	Uint64   = integer("uint64_t", 8, true)
	Double   = &Type{Kind: Float, name: "double", size: 8}

	boolType  = &Type{Kind: Bool, name: "bool", size: 1, Unsigned: true}
	floatType = &Type{Kind: Float, name: "float", size: 4}
	uchar     = integer("unsigned char", 1, true)
	short     = integer("short", 2, false)
	ushort    = integer("unsigned short", 2, true)
	uintType  = integer("unsigned int", 4, true)
)

// PointerTo returns the type of a pointer to t.
func PointerTo(t *Type) *Type { return &Type{Kind: Pointer, Elem: t, size: 8, depth: t.depth + 1} }

// AsConst returns t with const. For an array, that applies to the elements too.
func (t *Type) AsConst() *Type {
	if t.Const {
		return t
	}
	c := *t
	c.Const = true
	if t.Kind == Array {
		c.Elem = t.Elem.AsConst()
	}
	return &c
}

func (t *Type) body() *body {
	if t.Kind != Struct {
		return nil
	}
	return t.Record.body.Load()
}

// Size returns sizeof, or Unknown.
func (t *Type) Size() int {
	if b := t.body(); b != nil && t.tail() == nil {
		return b.size
	}
	return t.size
}

// tail returns the array of variable length that t is or ends in, or nil.
func (t *Type) tail() *Field {
	if t.Variable {
		return &Field{Type: t}
	}
	if fields := t.Fields(); len(fields) > 0 && fields[len(fields)-1].Type.Variable {
		return &fields[len(fields)-1]
	}
	return nil
}

// IsVariable reports whether an object of t needs a number of elements.
func (t *Type) IsVariable() bool { return t.tail() != nil }

// SizeWith returns the size of a variable type with count elements, or Unknown if that is out of range.
func (t *Type) SizeWith(count int) int {
	tail := t.tail()
	if count < 0 || count > MaxSize || tail.Offset+count*tail.Type.Elem.Size() > MaxSize {
		return Unknown
	}
	size := count * tail.Type.Elem.Size()
	if b := t.body(); b != nil {
		size += b.size
	}
	return size
}

// Align returns alignof.
func (t *Type) Align() int {
	if b := t.body(); b != nil {
		return b.align
	}
	if t.Kind == Array {
		return t.Elem.Align()
	}
	return max(t.size, 1)
}

// IsUnion reports whether t is a union.
func (t *Type) IsUnion() bool { return t.Kind == Struct && t.Record.union }

// Fields returns the members of a struct or union, in order.
func (t *Type) Fields() []Field {
	if b := t.body(); b != nil {
		return b.fields
	}
	return nil
}

// Field finds a member by name, also inside nested members that have none.
func (t *Type) Field(name string) (Field, bool) {
	for _, f := range t.Fields() {
		if f.Name == name && name != "" {
			return f, true
		}
		if f.Name == "" {
			if inner, ok := f.Type.Field(name); ok {
				inner.Offset += f.Offset
				return inner, true
			}
		}
	}
	return Field{}, false
}

// Same reports whether t and other are one type, apart from const.
func (t *Type) Same(other *Type) bool {
	switch {
	case t.Kind != other.Kind:
		return false
	case t.Kind == Struct:
		return t.Record == other.Record
	case t.Elem != nil:
		return t.Count == other.Count && t.Elem.Same(other.Elem)
	}
	return t.size == other.size && t.Unsigned == other.Unsigned
}

// String spells the type as LuaJIT's messages do.
func (t *Type) String() string { return t.spell("") }

func (t *Type) spell(inner string) string {
	qualifier := ""
	if t.Const {
		qualifier = "const "
	}
	if (t.Kind == Array || t.Kind == Function) && strings.HasPrefix(inner, "*") {
		inner = "(" + inner + ")"
	}
	switch {
	case t.Kind == Pointer:
		return t.Elem.spell(strings.TrimSpace("*" + qualifier + inner))
	case t.Kind == Function:
		return t.Elem.spell(inner + "()")
	case t.Variable:
		return t.Elem.spell(inner + "[?]")
	case t.Kind == Array && t.Count == Unknown:
		return t.Elem.spell(inner + "[]")
	case t.Kind == Array:
		return t.Elem.spell(inner + "[" + strconv.Itoa(t.Count) + "]")
	}
	return strings.TrimSpace(qualifier + t.name + " " + inner)
}

func (b *body) equal(other *body) bool {
	return b.size == other.size && slices.EqualFunc(b.fields, other.fields, func(x, y Field) bool {
		return x.Name == y.Name && x.Offset == y.Offset && x.Type.Kind == y.Type.Kind && x.Type.Size() == y.Type.Size()
	})
}
