// Package lower turns Lua source into bytecode that gopher-lua's VM runs as
// LuaJIT would run the source. It owns code generation and the Go helpers that
// the code calls; it knows no library, worker or request.
//
// It emits the bytecode itself instead of rewriting the tree for lua.Compile.
// Most of gopher-lua's wrong results come from that compiler's use of
// registers (a, b = b, a; x = y and z; a = (...); constructors), and each
// rewrite around one costs instructions and hides the variable that an error
// should name. The faults of the VM proper are avoided one by one, each with
// its reason: see run.go, arith.go, table.go and loops.go.
package lower

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// Chunk is compiled source. It never changes, so all VMs may share it.
type Chunk struct {
	proto *lua.FunctionProto
}

// Compile compiles source text, or what Dump returned. chunkName is Lua's:
// "@path" for a file, "=label", or else the text itself. The error's text is
// LuaJIT's message.
func Compile(source []byte, chunkName string) (*Chunk, error) {
	if IsDump(source) {
		return undump(string(source), chunkName)
	}
	// A name may be cut from a buffer that is reused.
	return compile(string(source), strings.Clone(chunkName))
}

func compile(source, chunkName string) (chunk *Chunk, err error) {
	tree, err := syntax.Parse(source, chunkName)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *syntax.Error:
			chunk, err = nil, r
		default:
			panic(r)
		}
	}()
	return &Chunk{generate(tree, chunkName)}, nil
}

// Function returns a new function of the chunk, with L's environment. Run it
// under lval.Try, which words the VM's errors.
func (c *Chunk) Function(L *lua.LState) *lua.LFunction {
	fn := L.NewFunctionFromProto(c.proto)
	for i := range fn.Upvalues {
		fn.Upvalues[i] = &lua.Upvalue{}
		fn.Upvalues[i].SetValue(lua.LNil)
	}
	return fn
}

// Prepare readies a VM for compiled code. Call it once, after strings have
// their metatable.
func Prepare(L *lua.LState) {
	meta := lval.Metatable(L, lua.LString(""))
	if meta == nil {
		meta = lval.NewTable(0, 0)
		L.SetMetatable(lua.LString(""), meta)
	}
	addStringArithmetic(meta)
}
