// Package ffi is a small, safe version of LuaJIT's FFI. C memory is Go slices, and
// a pointer is a place in one, so every access is checked. ffi.C has functions
// written in Go. No machine code is ever loaded or called.
package ffi

import (
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

const seeDocs = " (see docs/ffi.md)"

// state is what one VM has declared.
type state struct {
	scope *ctype.Scope
	// parsed caches the types that scripts name by a string.
	parsed               map[string]*ctype.Type
	metatypes            map[*ctype.Record]*lua.LTable
	metatable, namespace *lua.LTable
	// finalizers has a function, or false, for each cdata whose __gc is still to be called. Its keys are weak.
	finalizers *lua.LTable
	// freeFunction is ffi.C.free, once a script has asked for it.
	freeFunction lua.LValue
	errno        int
}

var stateClass = lval.NewClass("ffi", (*state).clone, (*state).visit)

func (s *state) clone(copied func(lua.LValue) lua.LValue) *state {
	table := func(t *lua.LTable) *lua.LTable { return copied(t).(*lua.LTable) }
	c := &state{
		scope: s.scope.Clone(), parsed: maps.Clone(s.parsed), metatypes: maps.Clone(s.metatypes),
		metatable: table(s.metatable), namespace: table(s.namespace),
		finalizers: table(s.finalizers), freeFunction: copied(s.freeFunction),
	}
	for record, metatype := range s.metatypes {
		c.metatypes[record] = table(metatype)
	}
	return c
}

func (s *state) visit(visit func(lua.LValue)) {
	visit(s.metatable)
	visit(s.namespace)
	visit(s.finalizers)
	visit(s.freeFunction)
	for _, metatype := range s.metatypes {
		visit(metatype)
	}
}

// vm is one call of a function of the FFI.
type vm struct {
	*state
	L *lua.LState
}

type bindings map[string]func(*vm) int

// bind makes a function whose first upvalue must be the state.
func bind(call func(*vm) int) lua.LGFunction {
	return func(L *lua.LState) int {
		s, _ := stateClass.Of(L.Get(lua.UpvalueIndex(1)))
		return call(&vm{s, L})
	}
}

func (all bindings) table(L *lua.LState, state lua.LValue) *lua.LTable {
	functions := lval.Functions{}
	for name, call := range all {
		functions[name] = bind(call)
	}
	return functions.Table(L, state)
}

// Open returns the module.
func Open(L *lua.LState) lua.LValue {
	s := &state{scope: newScope(), parsed: map[string]*ctype.Type{}, metatypes: map[*ctype.Record]*lua.LTable{}}
	s.finalizers = newFinalizers()
	self := stateClass.New(s, lua.LNil)
	s.metatable = metamethods().table(L, self)
	lval.SetString(s.metatable, "__metatable", lua.LString("ffi"))
	s.namespace = lval.NewTable(0, 0)
	s.namespace.Metatable = bindings{"__index": (*vm).symbol}.table(L, self)
	module := bindings{
		"cdef": (*vm).cdef, "load": (*vm).loadLibrary, "typeof": (*vm).typeOf, "metatype": (*vm).metatype, "istype": (*vm).isType,
		"sizeof": (*vm).sizeOf, "offsetof": (*vm).offsetOf, "cast": (*vm).cast, "gc": (*vm).gc,
		"string": (*vm).toLuaString, "copy": (*vm).copy, "errno": (*vm).swapErrno, "abi": (*vm).abi,
		"new":     func(v *vm) int { return v.result(v.construct(v.checkType(1), 2)) },
		"alignof": func(v *vm) int { return v.result(lval.Int(v.checkType(1).Align())) },
		"fill": func(v *vm) int {
			v.fill(v.pointer(1, ctype.VoidType), v.integer(2), byte(v.optInteger(3)))
			return 0
		},
	}.table(L, self)
	lval.SetString(module, "C", s.namespace)
	lval.SetString(module, "os", lua.LString(luart.SystemName))
	lval.SetString(module, "arch", lua.LString(luart.ProcessorName))
	return module
}

// newScope has what OpenResty's own modules declare, and others then take for granted.
func newScope() *ctype.Scope {
	scope := ctype.NewScope()
	if _, err := scope.Declare(`
		typedef unsigned char u_char;
		typedef struct { size_t len; const u_char *data; } ngx_str_t;
		typedef struct ngx_http_request_s ngx_http_request_t;
		void free(void *);`); err != nil {
		panic(err)
	}
	return scope
}

func (v *vm) fail(format string, args ...any) int { return lval.Errorf(v.L, format, args...) }

func (v *vm) arg(n int) lua.LValue { return lval.Arg(v.L, n) }

func (v *vm) result(value lua.LValue) int { return lval.Return(v.L, value) }

// argument converts argument n to t, a number or a pointer.
func (v *vm) argument(n int, t *ctype.Type) word {
	w, ok := tryConvert(t, lval.CheckAny(v.L, n), false)
	if !ok {
		lval.ArgError(v.L, n, "cannot convert '"+describe(v.arg(n))+"' to '"+t.String()+"'")
	}
	return w
}

func (v *vm) integer(n int) int { return int(v.argument(n, ctype.Int64).bits) }

func (v *vm) optInteger(n int) int {
	if lval.IsNil(v.arg(n)) {
		return 0
	}
	return v.integer(n)
}

var constVoid = ctype.VoidType.AsConst()

func (v *vm) pointer(n int, target *ctype.Type) pointer {
	return v.argument(n, ctype.PointerTo(target)).pointer
}

// checkType returns the type that argument n names, is or has.
func (v *vm) checkType(n int) *ctype.Type {
	const maxParsed = 1024
	if t := typeOf(v.arg(n)); t != nil {
		return t
	}
	text, ok := v.arg(n).(lua.LString)
	if !ok {
		lval.TypeError(v.L, n, "C type")
	}
	if t := v.parsed[string(text)]; t != nil {
		return t
	}
	t := v.parse(string(text), nil)
	// Each reading of a struct's body makes a new type.
	if len(v.parsed) < maxParsed && !strings.Contains(string(text), "{") {
		v.parsed[string(text)] = t
	}
	return t
}

func (v *vm) parse(text string, params []ctype.Param) *ctype.Type {
	t, err := v.scope.Parse(text, params...)
	if err != nil {
		lval.Error(v.L, err.Error())
	}
	return t
}

// params returns the arguments after the first, for the $ signs in it.
func (v *vm) params() (params []ctype.Param) {
	for n := 2; n <= v.L.GetTop(); n++ {
		param := ctype.Param{Type: typeOf(v.arg(n))}
		if param.Type == nil {
			param.Text = lval.CheckString(v.L, n)
		}
		params = append(params, param)
	}
	return params
}

func (v *vm) boxType(t *ctype.Type) int {
	return v.result(cdataClass.New(&cdata{t: t, isType: true}, v.metatable))
}

func (v *vm) typeOf() int {
	if text, ok := v.arg(1).(lua.LString); ok && v.L.GetTop() > 1 {
		return v.boxType(v.parse(string(text), v.params()))
	}
	return v.boxType(v.checkType(1))
}

func (v *vm) metatype() int {
	t, metatype := v.checkType(1), lval.CheckTable(v.L, 2)
	if t.Kind != ctype.Struct {
		lval.ArgError(v.L, 1, "invalid C type")
	}
	if v.metatypes[t.Record] != nil {
		v.fail("cannot change a protected metatable")
	}
	v.metatypes[t.Record] = metatype
	return v.boxType(t)
}

func (v *vm) isType() int {
	want, got := v.checkType(1), typeOf(lval.CheckAny(v.L, 2))
	if got != nil && got.Kind == ctype.Pointer && want.Kind == ctype.Struct {
		got = got.Elem
	}
	return v.result(lval.Bool(got != nil && got.Same(want)))
}

func (v *vm) sizeOf() int {
	t := v.checkType(1)
	size := t.Size()
	if c, ok := cdataClass.Of(v.arg(1)); ok && !c.isType && t.IsVariable() {
		size = v.extent(t, c.pointer)
	} else if t.IsVariable() {
		size = t.SizeWith(v.integer(2))
	}
	if size == ctype.Unknown {
		return v.result(lua.LNil)
	}
	return v.result(lval.Int(size))
}

func (v *vm) offsetOf() int {
	if f, ok := v.checkType(1).Field(lval.CheckString(v.L, 2)); ok {
		return v.result(lval.Int(f.Offset))
	}
	return 0
}

// isHandle reports whether value is an object of another module, which in OpenResty would be a pointer.
func isHandle(value lua.LValue) bool {
	_, isUserData := value.(*lua.LUserData)
	return isUserData && value != luart.Null && typeOf(value) == nil
}

func (v *vm) cast() int {
	value := lval.CheckAny(v.L, 2)
	// The type is not looked up: only the C bindings that our modules replace declare it.
	if text, ok := v.arg(1).(lua.LString); ok && isHandle(value) && strings.HasSuffix(strings.TrimSpace(string(text)), "*") {
		return v.result(value)
	}
	t := v.checkType(1)
	if t.Kind == ctype.Pointer && isHandle(value) {
		return v.result(value)
	}
	if !isNumber(t) && t.Kind != ctype.Pointer {
		lval.ArgError(v.L, 1, "invalid C type")
	}
	return v.result(v.box(t, v.convert(t, value, true)))
}

func (v *vm) toLuaString() int {
	p := v.pointer(1, constVoid)
	if lval.IsNil(v.arg(2)) {
		return v.result(lua.LString(v.text(p)))
	}
	return v.result(lua.LString(v.readable(p, v.integer(2))))
}

func (v *vm) copy() int {
	to, from := v.pointer(1, ctype.VoidType), v.pointer(2, constVoid)
	if s, ok := v.arg(2).(lua.LString); ok && v.L.GetTop() == 2 {
		v.putText(to, string(s))
	} else {
		v.move(to, from, v.integer(3))
	}
	return 0
}

func (v *vm) swapErrno() int {
	old := v.errno
	if v.L.GetTop() > 0 {
		v.errno = v.integer(1)
	}
	return v.result(lval.Int(old))
}

func (v *vm) abi() int {
	return v.result(lval.Bool(slices.Contains([]string{"64bit", "le", "fpu", "hardfp", "gc64"}, lval.CheckString(v.L, 1))))
}
