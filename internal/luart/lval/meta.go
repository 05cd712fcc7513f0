package lval

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

const (
	// MaxStringLength bounds a string that one operation builds.
	MaxStringLength = 1 << 30
	// maxIndexChain is LuaJIT's bound on a chain of __index or __newindex.
	maxIndexChain = 100
)

// TypeName returns what Lua's type() says of v.
func TypeName(v lua.LValue) string {
	if words(v).IsCData() {
		return "cdata"
	}
	return v.Type().String()
}

// The metamethods.
var (
	indexEvent    = NewName("__index")
	newIndexEvent = NewName("__newindex")
	callEvent     = NewName("__call")
	lengthEvent   = NewName("__len")
	concatEvent   = NewName("__concat")
	equalEvent    = NewName("__eq")
	lessEvent     = NewName("__lt")
	atMostEvent   = NewName("__le")
)

// metatable returns v's metatable, or nil.
func (t *Thread) metatable(v Value) *Table {
	var meta Value
	switch g := t.state.G; {
	case v.IsTable():
		meta = v.Table().metatable
	case v.tag == userDataTag:
		meta = words((*lua.LUserData)(v.ptr).Metatable)
	case v.IsString() && g.StringMetaKnown != 0:
		return TableOf(g.StringMeta.Table)
	default:
		meta = words(g.BuiltinMts[int(v.Type())])
		if v.IsString() && meta.IsTable() {
			g.StringMeta.Table, g.StringMetaKnown = meta.Table().outside(), 1
		}
	}
	if meta.IsTable() {
		return meta.Table()
	}
	return nil
}

func (t *Thread) handler(v Value, event *Name) Value {
	if meta := t.metatable(v); meta != nil {
		return event.In(meta)
	}
	return Nil
}

// Handler returns the field event of v's metatable.
func (a *Activation) Handler(v Value, event *Name) Value { return a.thread.handler(v, event) }

func (t *Thread) binaryHandler(x, y Value, event *Name) Value {
	if handler := t.handler(x, event); !handler.IsNil() {
		return handler
	}
	return t.handler(y, event)
}

// Metatable returns v's metatable, whatever its __metatable field, or nil.
func Metatable(L *lua.LState, v lua.LValue) *lua.LTable {
	return threadOf(L).metatable(Unbox(v)).outside()
}

// SetMetatable gives v, or all values of its type, a metatable or lua.LNil.
func SetMetatable(L *lua.LState, v, meta lua.LValue) {
	L.SetMetatable(v, meta) //nolint:forbidigo // the next line is what it lacks
	vmview.OfState(L).G.StringMetaKnown = 0
}

// Metamethod returns the field event of v's metatable, or lua.LNil.
func Metamethod(L *lua.LState, v lua.LValue, event string) lua.LValue {
	if meta := Metatable(L, v); meta != nil {
		return GetString(meta, event)
	}
	return lua.LNil
}

// ToString is Lua's tostring, __tostring included.
func ToString(L *lua.LState, v lua.LValue) string {
	if s, ok := v.(lua.LString); ok {
		return string(s)
	}
	if method := Metamethod(L, v, "__tostring"); !IsNil(method) {
		s, ok := AsString(Call1(L, method, v))
		if !ok {
			Errorf(L, "'__tostring' must return a string")
		}
		return s
	}
	return RawString(v)
}

// RawString is Lua's tostring without __tostring.
func RawString(v lua.LValue) string {
	if s, ok := AsString(v); ok {
		return s
	}
	if w, ok := WideOf(v); ok {
		return w.String()
	}
	if fn, ok := v.(*lua.LFunction); ok && fn.IsG {
		return fmt.Sprintf("function: builtin: %p", fn)
	}
	return v.String()
}

// Index returns object[key], with metamethods.
func (a *Activation) Index(object, key Value) Value { return a.index(object, key, 0) }

// index is Index for an object that is depth links along a chain of __index.
func (a *Activation) index(object, key Value, depth int) Value {
	if depth == maxIndexChain {
		runError(a.thread.L, "loop in gettable")
	}
	if object.IsTable() {
		if value := object.Table().Get(key); !value.IsNil() || !object.Table().HasMetatable() {
			return value
		}
	}
	return a.indexBy(a.thread.handler(object, &indexEvent), object, key, depth)
}

// indexBy asks the __index of an object that does not have the key.
func (a *Activation) indexBy(handler, object, key Value, depth int) Value {
	switch {
	case handler.IsFunction():
		return a.applyIndex(handler, object, key, Nil, 2)
	case !handler.IsNil():
		return a.index(handler, key, depth+1)
	case !object.IsTable():
		indexError(a.thread.L, object, depth)
	}
	return Nil
}

// applyIndex calls an __index function, with 2 arguments, or a __newindex function, with 3.
// Those of ngx.var have shortcuts.
func (a *Activation) applyIndex(handler, object, key, value Value, nargs int) Value {
	if handler.Kind() == HasShortcut {
		at := a.top()
		a.Reserve(at + 3)
		*a.R(at), *a.R(at + 1), *a.R(at + 2) = object, key, value
		if result, n := handler.Shortcut()(a, a.Window(at, nargs)); n != Declined {
			return result
		}
	}
	return a.Apply(handler, []Value{object, key, value}[:nargs]...)
}

// SetIndex does object[key] = value, with metamethods.
func (a *Activation) SetIndex(object, key, value Value) {
	for depth := range maxIndexChain {
		handler := Nil
		if !object.IsTable() || object.Table().HasMetatable() {
			handler = a.thread.handler(object, &newIndexEvent)
		}
		switch {
		case object.IsTable() && (handler.IsNil() || !object.Table().Get(key).IsNil()):
			if !key.IsString() {
				checkKey(a.thread.L, key)
			}
			object.Table().Set(key, value)
			return
		case handler.IsFunction():
			a.applyIndex(handler, object, key, value, 3)
			return
		case handler.IsNil():
			indexError(a.thread.L, object, depth)
		}
		object = handler
	}
	runError(a.thread.L, "loop in settable")
}

// Length returns #v, with __len.
func (a *Activation) Length(v Value) Value {
	if v.IsString() {
		return Num(float64(len(v.Str())))
	}
	if handler := a.thread.handler(v, &lengthEvent); !handler.IsNil() {
		return a.Apply(handler, v, v)
	}
	if !v.IsTable() {
		operandError(a.thread.L, "get length of", v, 0)
	}
	return Num(float64(v.Table().Len()))
}

// Equal returns x == y, with __eq, which both must have in common.
func (a *Activation) Equal(x, y Value) bool {
	if x.ptr != y.ptr && (x.IsCData() || y.IsCData()) {
		return a.equalCData(x, y)
	}
	if x.tag != y.tag || x.ptr == y.ptr || !x.IsTable() && x.tag != userDataTag {
		return RawEqual(x, y)
	}
	handler := a.thread.handler(x, &equalEvent)
	return !handler.IsNil() && RawEqual(handler, a.thread.handler(y, &equalEvent)) && a.Apply(handler, x, y).Truthy()
}

// Less returns x < y, with __lt.
func (a *Activation) Less(x, y Value) bool {
	switch {
	case x.IsNumber() && y.IsNumber():
		return x.Float() < y.Float()
	case x.IsString() && y.IsString():
		return x.Str() < y.Str()
	}
	if left, right, ok := widePair(x, y); ok {
		return left.compare(right) < 0
	}
	handler := a.thread.binaryHandler(x, y, &lessEvent)
	if handler.IsNil() {
		compareError(a.thread.L, x, y)
	}
	return a.Apply(handler, x, y).Truthy()
}

// AtMost returns x <= y, with __le, or else __lt.
func (a *Activation) AtMost(x, y Value) bool {
	switch {
	case x.IsNumber() && y.IsNumber():
		return x.Float() <= y.Float()
	case x.IsString() && y.IsString():
		return x.Str() <= y.Str()
	}
	if left, right, ok := widePair(x, y); ok {
		return left.compare(right) <= 0
	}
	if handler := a.thread.binaryHandler(x, y, &atMostEvent); !handler.IsNil() {
		return a.Apply(handler, x, y).Truthy()
	}
	handler := a.thread.binaryHandler(y, x, &lessEvent)
	if handler.IsNil() {
		compareError(a.thread.L, x, y)
	}
	return !a.Apply(handler, y, x).Truthy()
}

// Index returns object[key], with metamethods.
func Index(L *lua.LState, object, key lua.LValue) lua.LValue {
	return Running(L).Index(Unbox(object), Unbox(key)).Box()
}

// SetIndex does object[key] = value, with metamethods.
func SetIndex(L *lua.LState, object, key, value lua.LValue) {
	Running(L).SetIndex(Unbox(object), Unbox(key), Unbox(value))
}

// Length returns #v, with __len.
func Length(L *lua.LState, v lua.LValue) lua.LValue { return Running(L).Length(Unbox(v)).Box() }
