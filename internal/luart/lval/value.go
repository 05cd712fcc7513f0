package lval

import (
	"math"
	"unique"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// Value is a Lua value as tables and running Lua functions hold it. It has the
// two words of a lua.LValue and is one, bit for bit, except for a number: that
// has no pointer, and its inverted bits stand in place of the type, a word that
// Go's collector never follows. So arithmetic allocates nothing.
//
// Inverted, only a NaN with a forged payload could equal a type's address, and
// Unbox drops payloads. Each boolean has one pointer, so == on two Values that
// are neither numbers nor strings is Lua's rawequal.
type Value struct {
	tag uint64
	ptr unsafe.Pointer
}

// This fails to compile where an interface is not two 64-bit words.
var _ [unsafe.Sizeof(Value{})]byte = [unsafe.Sizeof(lua.LValue(nil))]byte{}

func words(v lua.LValue) Value { return *(*Value)(unsafe.Pointer(&v)) }

// computedBool boxes b as gopher-lua's VM does. A constant would get another pointer.
//
//go:noinline
func computedBool(b bool) Value { return words(lua.LBool(b)) }

// Nil, False and True are Lua's.
var (
	Nil   = words(lua.LNil)
	False = computedBool(false)
	True  = computedBool(true)
)

var (
	numberTag   = words(lua.LNumber(0)).tag
	stringTag   = words(lua.LString("")).tag
	tableTag    = words((*lua.LTable)(nil)).tag
	functionTag = words((*lua.LFunction)(nil)).tag
	threadTag   = words((*lua.LState)(nil)).tag
	userDataTag = words((*lua.LUserData)(nil)).tag
)

// Unbox returns v as a Value.
func Unbox(v lua.LValue) Value {
	w := words(v)
	if w.isBoxed() {
		return w.scalar()
	}
	return w
}

// isBoxed reports whether the words of a lua.LValue are not yet a Value.
func (v Value) isBoxed() bool { return v.tag == numberTag || v.tag == True.tag }

func (v Value) scalar() Value {
	if v.tag != numberTag {
		return Truth(*(*bool)(v.ptr))
	}
	f := *(*float64)(v.ptr)
	if math.IsNaN(f) {
		const plainNaN = 0x7ff8 << 48
		f = math.Copysign(math.Float64frombits(plainNaN), f)
	}
	return Num(f)
}

// Box returns v as gopher-lua's type.
func (v Value) Box() lua.LValue {
	if v.ptr == nil {
		return Number(v.Float())
	}
	return v.Disguise()
}

// Disguise returns v's bits as a lua.LValue. If v is a number, the result may be
// copied and compared with nil and false, and any other use of it crashes.
func (v Value) Disguise() lua.LValue { return *(*lua.LValue)(unsafe.Pointer(&v)) }

// Num returns f as a Value.
func Num(f float64) Value { return Value{tag: ^math.Float64bits(f)} }

// Truth returns b as a Value.
func Truth(b bool) Value {
	if b {
		return True
	}
	return False
}

// Intern returns the one copy of s that all code in the process shares, so
// that it can be recognised by its address.
func Intern(s string) Value {
	handle := unique.Make(s) // A handle is a pointer to the string.
	return Value{stringTag, *(*unsafe.Pointer)(unsafe.Pointer(&handle))}
}

// stringAt returns *s as a Value, which may live on the stack if s does.
func stringAt(s *string) Value { return Value{stringTag, unsafe.Pointer(s)} }

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.ptr == Nil.ptr }

// Truthy reports whether v is neither nil nor false.
func (v Value) Truthy() bool { return v.ptr != Nil.ptr && v.ptr != False.ptr }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return v.ptr == nil }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.tag == stringTag }

// IsTable reports whether v is a table.
func (v Value) IsTable() bool { return v.tag == tableTag }

// IsFunction reports whether v is a function.
func (v Value) IsFunction() bool { return v.tag == functionTag }

// Float returns v, which must be a number.
func (v Value) Float() float64 { return math.Float64frombits(^v.tag) }

// Str returns v, which must be a string.
func (v Value) Str() string { return *(*string)(v.ptr) }

// Table returns v, which must be a table.
func (v Value) Table() *Table { return (*Table)(v.ptr) }

// Type returns v's type.
func (v Value) Type() lua.LValueType {
	switch {
	case v.IsNumber():
		return lua.LTNumber
	case v.IsString():
		return lua.LTString
	case v.IsTable():
		return lua.LTTable
	}
	return v.Disguise().Type()
}

// EqualAtSight compares x and y, unless that takes their bytes or their metatables.
func EqualAtSight(x, y Value) (equal, known bool) {
	if x.ptr == y.ptr {
		return x.ptr != nil || x.Float() == y.Float(), true
	}
	// A cdata may equal a number or nil.
	return false, x.tag != y.tag && x.tag != userDataTag && y.tag != userDataTag
}

// RawEqual is Lua's rawequal.
func RawEqual(x, y Value) bool {
	equal, known := EqualAtSight(x, y)
	return equal || !known && x.IsString() && y.IsString() && x.Str() == y.Str()
}

// nth returns the value i places after first.
func nth(first *Value, i int) *Value {
	return (*Value)(unsafe.Add(unsafe.Pointer(first), i*int(unsafe.Sizeof(Value{}))))
}

// asValues gives the memory of list another type, and converts nothing.
func asValues(list []lua.LValue) []Value { return *(*[]Value)(unsafe.Pointer(&list)) }
