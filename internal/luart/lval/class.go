package lval

import (
	"maps"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// A Class is the way to hand a Go value to Lua. Declare it as a package variable.
// Classes with the same T accept each other's objects.
type Class[T any] struct {
	name  string
	clone func(T, func(lua.LValue) lua.LValue) T
	visit func(T, func(lua.LValue))
	cdata bool
}

// NewClass takes the name that argument errors show, and two decisions.
//
// clone returns a worker's own version of a value that init_by_lua made, or is
// Shared. Its copied maps a Lua value to its counterpart in the worker, whose
// contents may be filled in later.
//
// visit reports every Lua value that the Go value keeps, or is NoValues. One that
// it leaves out is taken for garbage, so TestEveryHolderOfLuaValuesIsARoot looks for them.
func NewClass[T any](
	name string,
	clone func(value T, copied func(lua.LValue) lua.LValue) T,
	visit func(value T, visit func(lua.LValue)),
) *Class[T] {
	return &Class[T]{name: name, clone: clone, visit: visit}
}

// Shared lets all workers use one value, which must be immutable, do its own
// locking, or be impossible to make in init_by_lua.
func Shared[T any](value T, _ func(lua.LValue) lua.LValue) T { return value }

// NoValues is for a Go value that keeps no Lua value. Should it come to, VisitFields finds it.
func NoValues[T any](value T, visit func(lua.LValue)) { VisitFields(value, visit) }

// Instance is the Value of a userdata that a Class made, as the runtime sees it.
type Instance interface {
	CloneForWorker(copied func(lua.LValue) lua.LValue) Instance
	VisitValues(visit func(lua.LValue))
	Sized
}

// Sized is implemented by the value of a class if a script can make it large. When memory
// is short, its bytes count against the task that holds it.
type Sized interface{ Size() int }

type instance[T any] struct {
	class *Class[T]
	value T
}

func (i *instance[T]) CloneForWorker(copied func(lua.LValue) lua.LValue) Instance {
	return &instance[T]{i.class, i.class.clone(i.value, copied)}
}

func (i *instance[T]) VisitValues(visit func(lua.LValue)) { i.class.visit(i.value, visit) }

func (i *instance[T]) Size() int {
	if sized, ok := any(i.value).(Sized); ok {
		return sized.Size()
	}
	return 0
}

// userData makes one allocation of an object's parts.
type userData[T any] struct {
	lua.LUserData
	instance instance[T]
	items    [1]lua.LValue
}

func (c *Class[T]) wrap(value T, metatable lua.LValue) *userData[T] {
	u := &userData[T]{instance: instance[T]{c, value}}
	u.Value, u.Metatable = &u.instance, metatable
	return u
}

// New returns a userdata that holds value. The metatable may be lua.LNil.
func (c *Class[T]) New(value T, metatable lua.LValue) *lua.LUserData {
	return &c.wrap(value, metatable).LUserData
}

// Of returns the value in a userdata of the class.
func (*Class[T]) Of(v lua.LValue) (value T, ok bool) {
	if u, ok := v.(*lua.LUserData); ok {
		if i, ok := u.Value.(*instance[T]); ok {
			return i.value, true
		}
	}
	return value, false
}

// Check returns the value in argument n, a userdata of the class.
func (c *Class[T]) Check(L *lua.LState, n int) T {
	value, ok := c.Of(Arg(L, n))
	if !ok {
		TypeError(L, n, c.name)
	}
	return value
}

// NewTable returns a table whose first item holds value, as nginx's sockets and
// dictionaries are.
func (c *Class[T]) NewTable(value T, metatable lua.LValue) *lua.LTable {
	u := c.wrap(value, lua.LNil)
	u.items[0] = &u.LUserData
	t := NewList(u.items[:])
	t.Metatable = metatable
	return t
}

// InTable returns the value in a result of NewTable, or the zero T, and its userdata.
func (*Class[T]) InTable(v lua.LValue) (value T, holder *lua.LUserData) {
	if t, ok := v.(*lua.LTable); ok {
		if u, ok := GetInt(t, 1).(*lua.LUserData); ok {
			if i, ok := u.Value.(*instance[T]); ok {
				return i.value, u
			}
		}
	}
	return value, nil
}

// Metatable returns a table of methods that is its own __index. Each VM builds it
// on first use, and keeps it in its registry under the class's name.
func (c *Class[T]) Metatable(L *lua.LState, methods func() Functions) *lua.LTable {
	metatable, built := GetString(L.G.Registry, c.name).(*lua.LTable)
	if !built {
		metatable = methods().Table(L)
		SetString(metatable, "__index", metatable)
		SetString(L.G.Registry, c.name, metatable)
	}
	return metatable
}

// Functions are the functions of a module, or the methods of a class.
type Functions map[string]lua.LGFunction

// Table returns the functions in a new table. Each has the given upvalues.
func (functions Functions) Table(L *lua.LState, upvalues ...lua.LValue) *lua.LTable {
	t := NewTable(0, len(functions)+1)
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		SetString(t, name, L.NewClosure(functions[name], upvalues...))
	}
	return t
}

// Module returns a module in the style of the lua-resty libraries: it is also the
// __index of the objects that its functions make with Class.Object.
func (functions Functions) Module(L *lua.LState, version string) *lua.LTable {
	metatable := NewTable(0, 1)
	module := functions.Table(L, metatable)
	SetString(module, "_VERSION", lua.LString(version))
	SetString(metatable, "__index", module)
	return module
}

const stateField = "_state"

// Object returns an object of the Module whose function is running. It is a table,
// so that scripts can put fields on it and inherit from it.
func (c *Class[T]) Object(L *lua.LState, value T) *lua.LTable {
	object := NewTable(0, 1)
	SetString(object, stateField, c.New(value, lua.LNil))
	object.Metatable = L.Get(lua.UpvalueIndex(1))
	return object
}

// Self returns the value in argument 1, a result of Object.
func (c *Class[T]) Self(L *lua.LState) T {
	value, ok := c.Of(Index(L, CheckTable(L, 1), lua.LString(stateField)))
	if !ok {
		ArgError(L, 1, "not an object of this module")
	}
	return value
}
