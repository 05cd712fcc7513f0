// Package stdlib owns Lua's string, table, math, os, io and bit libraries, with
// LuaJIT's results and error wording. It may not import luart: what it needs
// from a VM comes through Host.
//
// No function here is tied to one VM, so a state can be deep-copied into
// workers with its Go functions shared.
package stdlib

import (
	"io"
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib/pattern"
)

// Host is the VM that a thread belongs to.
type Host interface {
	// LibState returns the VM's own State.
	LibState() *State
	// Getenv looks a name up in the environment that scripts may see.
	Getenv(name string) (value string, ok bool)
	// Environ returns that environment as NAME=VALUE, for child processes.
	Environ() []string
	// Stdout is where io.stdout writes.
	Stdout() io.Writer
	// Writes returns the running handler's Writes, and has its TaskEnded called at the handler's end.
	Writes() *Writes
	// Exit carries out os.exit. It ends the process or raises a Lua error.
	Exit(L *lua.LState, status int)
}

// State is what the libraries keep for each VM: the random generator, the
// caches and unwritten output. The zero value is ready. It is guarded by the VM's lock.
type State struct {
	random   generator
	patterns map[string]*pattern.Pattern
	zone     *time.Location
	held     heldBuffers
}

// Clone returns the State of a worker that is copied from s's VM. As after
// nginx's fork, workers draw the same random numbers until they are seeded.
func (s *State) Clone() *State { return &State{random: s.random} }

// MaxResults is how many values one call may return, as in LuaJIT.
const MaxResults = 8000

// library carries the functions that need their VM.
type library struct {
	hostOf func(*lua.LState) Host
}

// function is one field of a library's table.
type function struct {
	name string
	call lua.LGFunction
}

// Open sets the globals string, table, math, os, io and bit, the metatable of
// strings, and the entries of package.loaded and package.preload that belong to
// them. The package library must be open. What it stores in the registry must
// be copied along with the globals. hostOf finds the VM of any thread; it is
// called on hot paths.
func Open(L *lua.LState, hostOf func(*lua.LState) Host) {
	lib := library{hostOf}
	pkg := lval.GetString(L.G.Global, "package")
	loaded := lval.Index(L, pkg, lua.LString("loaded"))
	install := func(name string, functions []function) *lua.LTable {
		t := newModule(L, functions)
		lval.SetString(L.G.Global, name, t)
		lval.SetIndex(L, loaded, lua.LString(name), t)
		return t
	}

	stringMeta := lval.NewTable(0, 1)
	lval.SetString(stringMeta, "__index", addBuiltins(install("string", lib.stringFunctions()), lib.stringBuiltins()))
	lval.SetMetatable(L, lua.LString(""), stringMeta)

	addBuiltins(install("table", tableFunctions()), []builtin{{"insert", tableInsert, quickInsert}, {"remove", tableRemove, quickRemove}})
	preloadTableExtensions(L, lval.Index(L, pkg, lua.LString("preload")))

	mathTable := addBuiltins(install("math", lib.mathFunctions()), mathBuiltins())
	lval.SetString(mathTable, "pi", lua.LNumber(math.Pi))
	lval.SetString(mathTable, "huge", lua.LNumber(math.Inf(1)))

	install("os", lib.osFunctions())
	lib.openFiles(L, install("io", lib.ioFunctions()))
	addBuiltins(install("bit", []function{{"tohex", bitToHex}}), bitBuiltins())
}

func newModule(L *lua.LState, functions []function) *lua.LTable {
	t := lval.NewTable(0, len(functions))
	for _, f := range functions {
		lval.SetString(t, f.name, L.NewFunction(f.call))
	}
	return t
}

func returnNumber(L *lua.LState, x float64) int { return lval.Return(L, lval.Number(x)) }

func returnBytes(L *lua.LState, b []byte) int { return lval.Return(L, lval.Text(b)) }
