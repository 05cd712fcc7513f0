package ffi

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart/lval"
)

// metamethods returns what the one metatable of all cdata holds.
func metamethods() bindings {
	all := bindings{
		"__index": (*vm).index, "__newindex": (*vm).setIndex, "__call": (*vm).call, "__tostring": (*vm).toString,
		"__add": (*vm).add, "__sub": (*vm).subtract, "__eq": (*vm).equal, "__gc": (*vm).finalize,
		"__lt": ordering("__lt", func(x, y uint64) bool { return x < y }),
		"__le": ordering("__le", func(x, y uint64) bool { return x <= y }),
	}
	for event, action := range map[string]string{
		"__mul": arithmetic, "__div": arithmetic, "__mod": arithmetic, "__pow": arithmetic, "__unm": arithmetic,
		"__concat": "concatenate", "__len": "get length of", "__pairs": "iterate over", "__ipairs": "iterate over",
	} {
		all[event] = func(v *vm) int { return v.delegate(event, action) }
	}
	return all
}

const arithmetic = "perform arithmetic on"

// custom returns what ffi.metatype set for an event, on a struct or a pointer to one.
func (v *vm) custom(value lua.LValue, event string) lua.LValue {
	c, ok := cdataClass.Of(value)
	if !ok {
		return lua.LNil
	}
	t := c.t
	if t.Kind == ctype.Pointer {
		t = t.Elem
	}
	if metatype := v.metatypes[t.Record]; metatype != nil {
		return lval.GetString(metatype, event)
	}
	return lua.LNil
}

// forward calls handler with the running function's arguments.
func (v *vm) forward(handler lua.LValue) int {
	v.L.Insert(handler, 1)
	lval.Call(v.L, v.L.GetTop()-1, lua.MultRet)
	return v.L.GetTop()
}

func (v *vm) operatorHandler(event string) lua.LValue {
	if handler := v.custom(v.arg(1), event); !lval.IsNil(handler) {
		return handler
	}
	return v.custom(v.arg(2), event)
}

// delegate leaves an operation to an operand's metatype.
func (v *vm) delegate(event, action string) int {
	if handler := v.operatorHandler(event); !lval.IsNil(handler) {
		return v.forward(handler)
	}
	if v.L.GetTop() < 2 || event == "__len" || event == "__unm" {
		return v.fail("attempt to %s '%s'", action, describe(v.arg(1)))
	}
	return v.fail("attempt to %s '%s' and '%s'", action, describe(v.arg(1)), describe(v.arg(2)))
}

func toInteger(value lua.LValue) (int, bool) {
	if n, ok := value.(lua.LNumber); ok {
		return lval.ToInt(float64(n)), true
	}
	w, ok := lval.CInteger(value)
	return int(w.Bits), ok
}

// sequence returns value if it is a pointer or an array.
func sequence(value lua.LValue) (*cdata, bool) {
	c, ok := cdataClass.Of(value)
	return c, ok && !c.isType && c.t.Elem != nil
}

// element returns the place of c[n].
func (v *vm) element(c *cdata, n int) pointer {
	size := c.t.Elem.Size()
	if size == ctype.Unknown {
		v.fail("size of C type is unknown or too large")
	}
	if size != 0 && n*size/size != n {
		v.fail("access out of bounds: element %d", n)
	}
	return c.plus(n * size)
}

// locate finds the element or the field that the arguments of __index name.
func (v *vm) locate() (t *ctype.Type, p pointer, found bool) {
	if c, ok := sequence(v.arg(1)); ok {
		if n, isIndex := toInteger(v.arg(2)); isIndex {
			return c.t.Elem, v.element(c, n), true
		}
	}
	c := cdataClass.Check(v.L, 1)
	name, isName := v.arg(2).(lua.LString)
	if !isName || c.target() == nil || c.t.Kind == ctype.Array {
		return nil, p, false
	}
	f, found := c.target().Field(string(name))
	if found && c.target().Const {
		f.Type = f.Type.AsConst()
	}
	return f.Type, c.plus(f.Offset), found
}

func (v *vm) noMember() int {
	if name, ok := v.arg(2).(lua.LString); ok {
		return v.fail("'%s' has no member named '%s'", describe(v.arg(1)), name)
	}
	return v.fail("'%s' cannot be indexed with '%s'", describe(v.arg(1)), describe(v.arg(2)))
}

func (v *vm) index() int {
	if t, p, found := v.locate(); found {
		return v.result(v.load(t, p))
	}
	switch handler := v.custom(v.arg(1), "__index").(type) {
	case *lua.LFunction:
		return v.forward(handler)
	case *lua.LTable:
		if value := lval.Index(v.L, handler, v.arg(2)); !lval.IsNil(value) {
			return v.result(value)
		}
	}
	return v.noMember()
}

func (v *vm) setIndex() int {
	if t, p, found := v.locate(); found {
		if t.Const {
			v.fail("attempt to write to constant location")
		}
		v.store(t, p, v.arg(3))
		return 0
	}
	switch handler := v.custom(v.arg(1), "__newindex").(type) {
	case *lua.LFunction:
		return v.forward(handler)
	case *lua.LTable:
		lval.SetIndex(v.L, handler, v.arg(2), v.arg(3))
		return 0
	}
	return v.noMember()
}

func (v *vm) call() int {
	c, event := cdataClass.Check(v.L, 1), "__call"
	if c.isType {
		event = "__new"
	}
	if handler := v.custom(v.arg(1), event); !lval.IsNil(handler) {
		return v.forward(handler)
	}
	if !c.isType {
		v.fail("'%s' is not callable", c.t)
	}
	return v.result(v.construct(c.t, 2))
}

func (v *vm) toString() int {
	c := cdataClass.Check(v.L, 1)
	switch handler := v.custom(v.arg(1), "__tostring"); {
	case c.isType:
		return v.result(lua.LString("ctype<" + c.t.String() + ">"))
	case !lval.IsNil(handler):
		return v.forward(handler)
	case isNumber(c.t):
		return v.result(lua.LString(fmt.Sprintf("cdata<%s>: %p", c.t, c)))
	case c.isNull():
		return v.result(lua.LString("cdata<" + c.t.String() + ">: NULL"))
	}
	return v.result(lua.LString(fmt.Sprintf("cdata<%s>: %#x", c.t, c.address())))
}

func (v *vm) step(c *cdata, n int) int {
	t := c.t
	if t.Kind == ctype.Array {
		t = ctype.PointerTo(t.Elem)
	}
	return v.result(v.box(t, word{pointer: v.element(c, n)}))
}

func (v *vm) add() int {
	for _, order := range [...][2]int{{1, 2}, {2, 1}} {
		c, isSequence := sequence(v.arg(order[0]))
		if n, isCount := toInteger(v.arg(order[1])); isSequence && isCount {
			return v.step(c, n)
		}
	}
	return v.delegate("__add", arithmetic)
}

func (v *vm) subtract() int {
	if c, ok := sequence(v.arg(1)); ok {
		if n, isCount := toInteger(v.arg(2)); isCount {
			return v.step(c, -n)
		}
		if other, ok := sequence(v.arg(2)); ok && c.t.Elem.Size() > 0 && c.t.Elem.Size() == other.t.Elem.Size() {
			return v.result(lval.Int(int(c.address()-other.address()) / c.t.Elem.Size()))
		}
	}
	return v.delegate("__sub", arithmetic)
}

// addresses returns the operands' addresses, if each is a pointer, an array or nil.
func (v *vm) addresses() (both [2]uint64, ok bool) {
	for i := range both {
		value := v.arg(i + 1)
		p, converts := toPointer(ctype.VoidType, value, true)
		if t := typeOf(value); !converts || t != nil && t.Kind == ctype.Struct {
			return both, false
		}
		both[i] = p.address()
	}
	return both, true
}

func (v *vm) equal() int {
	if both, ok := v.addresses(); ok {
		return v.result(lval.Bool(both[0] == both[1]))
	}
	if handler := v.operatorHandler("__eq"); !lval.IsNil(handler) {
		return v.forward(handler)
	}
	x, isLeft := cdataClass.Of(v.arg(1))
	y, isRight := cdataClass.Of(v.arg(2))
	if !isLeft || !isRight || x.isType != y.isType {
		return v.result(lua.LFalse)
	}
	return v.result(lval.Bool(x.isType && x.t.String() == y.t.String() && x.t.Same(y.t) || x.owner != nil && x.pointer == y.pointer))
}

func ordering(event string, holds func(x, y uint64) bool) func(*vm) int {
	return func(v *vm) int {
		if both, ok := v.addresses(); ok {
			return v.result(lval.Bool(holds(both[0], both[1])))
		}
		return v.delegate(event, "compare")
	}
}
