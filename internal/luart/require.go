package luart

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// moduleLoad is a require in progress. A module may wait while it loads, and
// other tasks that need it meanwhile wait for it.
type moduleLoad struct {
	name    string
	by      *fiber
	waiters []Parked
}

func (m *moduleLoad) String() string { return m.name }

// Require is Lua's require, for Go code.
func Require(L *lua.LState, name string) lua.LValue {
	if module := lval.GetString(loadedTable(L), name); lval.Truthy(module) {
		return module
	}
	return lval.Call1(L, L.NewFunction(baseRequire), lua.LString(name))
}

var loadedField = lval.NewName("_LOADED")

// quickRequire returns a module that is loaded, as handlers ask on every request.
func quickRequire(a *lval.Activation, args []lval.Value) (lval.Value, int) {
	loaded := loadedField.In(lval.TableOf(a.State().G.Registry))
	if len(args) > 0 && args[0].IsString() && loaded.IsTable() {
		if module := loaded.Table().Get(args[0]); module.Truthy() {
			return module, 1
		}
	}
	return decline()
}

func baseRequire(L *lua.LState) int {
	name := lval.CheckString(L, 1)
	w, loaded := WorkerOf(L), loadedTable(L)
	for {
		if module := lval.GetString(loaded, name); lval.Truthy(module) {
			return lval.Return(L, module)
		}
		load := w.loading[name]
		if load == nil {
			break
		}
		w.current.awaitModule(L, load)
	}
	if name == "ffi" && lval.IsNil(lval.Index(L, packageField(L, "preload"), L.Get(1))) {
		return requireFFI(L)
	}

	L.SetTop(1)
	pushLoader(L, name)
	load := &moduleLoad{name: name, by: w.current}
	w.loading[name] = load
	defer func() {
		delete(w.loading, name)
		for _, waiter := range load.waiters {
			if waiter.fiber.needs == load {
				waiter.Wake()
			}
		}
	}()
	L.Push(lua.LString(name))
	lval.Call(L, 1, 1)
	if module := L.Get(-1); !lval.IsNil(module) {
		// Compiled code passes the interned name, and so finds it by its address.
		lval.Set(loaded, lval.Intern(name).Box(), module)
	} else if lval.IsNil(lval.GetString(loaded, name)) {
		lval.SetString(loaded, name, lua.LTrue)
	}
	return lval.Return(L, lval.GetString(loaded, name))
}

func (f *fiber) awaitModule(L *lua.LState, load *moduleLoad) {
	for blocker := load; blocker != nil; blocker = blocker.by.needs {
		if blocker.by == f || blocker.by.task == f.task.outer {
			lval.Errorf(L, "loop or previous error loading module '%s'", load.name)
		}
	}
	load.waiters = append(load.waiters, Parked{f})
	f.needs = load
	defer func() { f.needs = nil }()
	f.task.Park(Wait{Op: "require of", Peer: load}, forever)
}

func pushLoader(L *lua.LState, name string) {
	loaders, ok := packageField(L, "loaders").(*lua.LTable)
	if !ok {
		lval.Error(L, "'package.loaders' must be a table")
	}
	tried := ""
	for i := 1; !lval.IsNil(lval.GetInt(loaders, i)); i++ {
		switch found := lval.Call1(L, lval.GetInt(loaders, i), lua.LString(name)).(type) {
		case *lua.LFunction:
			L.Push(found)
			return
		case lua.LString:
			tried += string(found)
		}
	}
	lval.Errorf(L, "module '%s' not found:%s", name, tried)
}
