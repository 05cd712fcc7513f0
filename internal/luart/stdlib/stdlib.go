// Package stdlib owns Lua's string, table, math, os, io and bit libraries, with
// LuaJIT's results and error wording. It may not import luart: what it needs
// from a VM comes through Host.
//
// No function here is tied to one VM, so a state can be deep-copied into
// workers with its Go functions shared.
package stdlib

import (
	"io"

	lua "github.com/yuin/gopher-lua"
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
	// Exit carries out os.exit. It ends the process or raises a Lua error.
	Exit(L *lua.LState, status int)
}

// State is what the libraries keep for each VM: the random generator and the
// caches. The zero value is ready. It is guarded by the VM's lock.
type State struct{}

// Clone returns the State of a worker that is copied from s's VM.
func (s *State) Clone() *State { return &State{} }

// Open sets the globals string, table, math, os, io and bit, the metatable of
// strings, and the entries of package.loaded and package.preload that belong to
// them. The package library must be open. What it stores in the registry must
// be copied along with the globals. hostOf finds the VM of any thread; it is
// called on hot paths.
func Open(L *lua.LState, hostOf func(*lua.LState) Host) {
	for _, open := range []lua.LGFunction{lua.OpenString, lua.OpenTable, lua.OpenMath, lua.OpenOs, lua.OpenIo} {
		L.Push(L.NewFunction(open))
		L.Call(0, 0)
	}
}
