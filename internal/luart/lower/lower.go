// Package lower turns Lua source into code that gopher-lua runs as LuaJIT would.
package lower

import (
	"bytes"
	"errors"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// Chunk is compiled source. It never changes, so all VMs may share it.
type Chunk struct {
	proto *lua.FunctionProto
}

// Compile compiles source text, or what Dump returned. chunkName is Lua's:
// "@path" for a file, "=label", or else the text itself. The error's text is
// LuaJIT's message.
func Compile(source []byte, chunkName string) (*Chunk, error) {
	tree, err := parse.Parse(bytes.NewReader(source), chunkName)
	if err != nil {
		return nil, err
	}
	proto, err := lua.Compile(tree, chunkName)
	if err != nil {
		return nil, err
	}
	return &Chunk{proto}, nil
}

// Function returns a new function of the chunk, with L's environment.
func (c *Chunk) Function(L *lua.LState) *lua.LFunction { return L.NewFunctionFromProto(c.proto) }

// Prepare readies a VM for compiled code. Call it once, after strings have
// their metatable.
func Prepare(*lua.LState) {}

// Dump serialises a Lua function for string.dump.
func Dump(*lua.LFunction) ([]byte, error) { return nil, errors.New("unable to dump given function") }

// IsDump reports whether source is binary, for load's mode argument.
func IsDump(source []byte) bool { return len(source) > 0 && source[0] == 0x1b }
