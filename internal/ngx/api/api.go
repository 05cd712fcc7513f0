// Package ngxapi binds the parts of the ngx table that every protocol has, and
// installs the rows of all binding packages. It knows a request only as a Session,
// and may not import a protocol's core. ngx.X.y lives in X.go, as one row of that
// file's list. Bindings only convert arguments, and hold no state of their own:
// see luart.Key and Env.
package ngxapi

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/lualib"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// Row is one name of the API. It sets Fn, or Value, or Get with an optional Set.
type Row struct {
	// Name is the full path, such as "ngx.req.get_method" or "ndk.set_var". The
	// tables on the way are made as needed. With Module it is a path inside the
	// module, or empty for a Value that is the module itself.
	Name string
	// Module is the name to require, for a row that is not global.
	Module string
	// Phases is where Fn, Get and Set work; 0 is everywhere. Elsewhere they raise
	// nginx's error, unless OwnCheck leaves that to them.
	Phases   luart.Phases
	OwnCheck bool

	Fn lua.LGFunction
	// Value makes a constant or a table, once, in the VM that runs init_by_lua.
	// Workers get deep copies, so a Go closure in it must not capture a Lua table.
	Value func(L *lua.LState) lua.LValue
	// Get and Set make a field that is computed on each access, as ngx.status is.
	Get func(L *lua.LState) lua.LValue
	Set func(L *lua.LState, value lua.LValue)

	// Hidden keeps the name out of pairs, for what lua-nginx-module 0.10.23 lacks.
	Hidden  bool
	Support nginxconf.Support
	Note    string
}

// Rows returns this package's part of the API.
func Rows() []Row {
	return slices.Concat(
		constantRows(), configRows(), logRows(), timerRows(), threadRows(), workerRows(),
		semaphoreRows(), pipeRows(), errlogRows(), processRows(), signalRows(), healthRows(),
		timeRows(), codecRows(), reRows(), ndkRows(), lockRows(),
		socketRows(), sharedRows(),
	)
}

// Install sets the global rows in a new VM. scope is the protocol's top block.
func Install(L *lua.LState, scope *config.Scope, rows []Row) {
	luart.TaskOf(L).Host = &Env{Block: scope}
	b := builder{L: L, root: L.G.Global}
	for _, row := range rows {
		if row.Module == "" {
			b.add(row)
		}
	}
	if !EnvOf(L).Config().Standalone {
		guardGlobals(L)
		aliasCoroutines(L)
	}
	loaded := lval.GetString(L.G.Registry, "_LOADED").(*lua.LTable)
	for _, name := range []string{"ngx", "ndk"} {
		lval.SetString(loaded, name, lval.GetString(L.G.Global, name))
	}
	luart.Require(L, "resty.core")
}

// Modules returns every module that is found before any file: lualib's, and those
// that rows make. The runtime and the compatibility page both read this list.
func Modules(rows []Row) []luart.Module {
	modules := lualib.Modules()
	byName := map[string][]Row{}
	for _, row := range rows {
		if row.Module == "" {
			continue
		}
		if byName[row.Module] == nil {
			modules = append(modules, luart.Module{Name: row.Module, Open: func(L *lua.LState) lua.LValue {
				return openModule(L, byName[row.Module])
			}})
		}
		byName[row.Module] = append(byName[row.Module], row)
	}
	return modules
}

func openModule(L *lua.LState, rows []Row) lua.LValue {
	if rows[0].Name == "" {
		return rows[0].Value(L)
	}
	b := builder{L: L, root: lval.NewTable(0, len(rows))}
	for _, row := range rows {
		b.add(row)
	}
	return b.root
}

// CheckPhase raises nginx's error unless the running task is in one of phases.
func CheckPhase(L *lua.LState, phases luart.Phases) *luart.Task {
	t := luart.TaskOf(L)
	if !t.Phase.In(phases) {
		if t.Phase == luart.Init {
			lval.Error(L, "no request found")
		}
		lval.Error(L, "API disabled in the context of "+t.Phase.Context)
	}
	return t
}

type builder struct {
	L      *lua.LState
	root   *lua.LTable
	extras map[*lua.LTable]*extras
}

// extras are the members of a table that are reached through its metatable.
type extras struct {
	hidden *lua.LTable
	fields map[string]*Row
}

func (b *builder) add(row Row) {
	if row.OwnCheck || row.Phases == luart.AnyPhase {
		row.Phases = 0
	}
	path := strings.Split(row.Name, ".")
	parent, name := b.table(path[:len(path)-1]), path[len(path)-1]
	if row.Get != nil {
		b.extrasOf(parent).fields[name] = &row
		return
	}
	if row.Hidden {
		parent = b.extrasOf(parent).hidden
	}
	switch fn, phases := row.Fn, row.Phases; {
	case fn == nil:
		lval.SetString(parent, name, row.Value(b.L))
	case phases == 0:
		lval.SetString(parent, name, b.L.NewFunction(fn))
	default:
		lval.SetString(parent, name, b.L.NewFunction(func(L *lua.LState) int {
			CheckPhase(L, phases)
			return fn(L)
		}))
	}
}

func (b *builder) table(path []string) *lua.LTable {
	t := b.root
	for _, name := range path {
		if lval.IsNil(lval.GetString(t, name)) {
			lval.SetString(t, name, lval.NewTable(0, 0))
		}
		t = lval.GetString(t, name).(*lua.LTable)
	}
	return t
}

func (b *builder) extrasOf(t *lua.LTable) *extras {
	if e := b.extras[t]; e != nil {
		return e
	}
	e, fields := &extras{hidden: lval.NewTable(0, 0)}, fieldSet{}
	e.fields = fields
	metatable := lval.NewTable(0, 2)
	lval.SetString(metatable, "__index", b.L.NewClosure(fields.index, e.hidden))
	lval.SetString(metatable, "__newindex", b.L.NewFunction(fields.newIndex))
	t.Metatable = metatable
	if b.extras == nil {
		b.extras = map[*lua.LTable]*extras{}
	}
	b.extras[t] = e
	return e
}

// fieldSet is a table's computed fields. It does not change once the table is built.
type fieldSet map[string]*Row

func (fields fieldSet) find(L *lua.LState) *Row {
	name, _ := L.Get(2).(lua.LString)
	row := fields[string(name)]
	if row != nil && row.Phases != 0 {
		CheckPhase(L, row.Phases)
	}
	return row
}

func (fields fieldSet) index(L *lua.LState) int {
	if row := fields.find(L); row != nil {
		L.Push(row.Get(L))
	} else {
		L.Push(lval.Get(L.Get(lua.UpvalueIndex(1)).(*lua.LTable), L.Get(2)))
	}
	return 1
}

func (fields fieldSet) newIndex(L *lua.LState) int {
	if row := fields.find(L); row != nil && row.Set != nil {
		row.Set(L, L.Get(3))
		return 0
	}
	lval.CheckKey(L, L.Get(2))
	lval.Set(lval.CheckTable(L, 1), L.Get(2), L.Get(3))
	return 0
}

// Constant is the Value of a row that never changes.
func Constant(v lua.LValue) func(*lua.LState) lua.LValue {
	return func(*lua.LState) lua.LValue { return v }
}

// TextOf is tostring, quick for a string.
func TextOf(L *lua.LState, v lua.LValue) string {
	if s, ok := v.(lua.LString); ok {
		return string(s)
	}
	return lval.ToString(L, v)
}
