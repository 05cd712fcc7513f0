// Package tier decides which functions are interpreted and which are compiled.
// It owns each VM's copy of a function's code, and knows no worker or library.
package tier

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/cold"
	"gateway/internal/luart/internal/hot"
	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/lval"
)

// Policy says when a function is compiled.
type Policy uint8

// The policies.
const (
	// Auto compiles a function that has a loop at its first call, and others at call hotCalls.
	Auto Policy = iota
	// Interpreted compiles nothing.
	Interpreted
	// Compiled compiles each function at its first call.
	Compiled
)

// hotCalls is about how many interpreted calls cost as much as compiling.
const hotCalls = 20

// unit is one VM's state for one definition of a function.
type unit struct {
	lval.Code
	chunk  *lower.Chunk
	policy Policy
	calls  int
	// refused is set if the compiler has declined the function.
	refused bool
	// interpret is made at the first interpreted call, and inner as closures are made.
	interpret func(*lval.Activation) lval.Signal
	inner     []*lval.Code
}

// Function returns a new function of chunk, with L's environment. Only L's VM may call it.
func Function(L *lua.LState, chunk *lower.Chunk, policy Policy) *lua.LFunction {
	return lval.NewLuaFunction(&newUnit(chunk, policy).Code, L.Env)
}

func newUnit(chunk *lower.Chunk, policy Policy) *unit {
	u := &unit{chunk: chunk, policy: policy, inner: make([]*lval.Code, len(chunk.Inner))}
	u.Code = lval.Code{
		Proto: chunk.Proto, Captures: chunk.Captures, Body: u.enter,
		Params: int(chunk.Proto.NumParameters), Registers: int(chunk.Proto.NumUsedRegisters),
		ForAnotherVM: func() *lval.Code { return &newUnit(chunk, policy).Code },
	}
	return u
}

func (u *unit) innerCode(i int) *lval.Code {
	if u.inner[i] == nil {
		u.inner[i] = &newUnit(u.chunk.Inner[i], u.policy).Code
	}
	return u.inner[i]
}

// enter is the function's Body until it is compiled.
func (u *unit) enter(a *lval.Activation) lval.Signal {
	u.calls++
	if !u.refused && (u.policy == Compiled || u.policy == Auto && (u.chunk.HasLoop || u.calls >= hotCalls)) {
		if body, registers, ok := hot.Compile(u.chunk, u.innerCode); ok {
			u.Body, u.Registers, u.interpret = u.withVarargs(body), max(u.Registers, registers), nil
			a.Reserve(u.Registers)
			return u.Body(a)
		}
		u.refused = true
	}
	if u.interpret == nil {
		u.interpret = u.withVarargs(cold.New(u.chunk, u.innerCode).Run)
	}
	return u.interpret(a)
}

func (u *unit) withVarargs(body func(*lval.Activation) lval.Signal) func(*lval.Activation) lval.Signal {
	if !u.chunk.UsesVarargs {
		return body
	}
	return lval.WithVarargs(&u.Code, body)
}

// Traced is Function for code that calls hook before each statement, and is never compiled.
func Traced(L *lua.LState, chunk *lower.Chunk, hook cold.LineHook) *lua.LFunction {
	return lval.NewLuaFunction(tracedCode(chunk, hook), L.Env)
}

func tracedCode(chunk *lower.Chunk, hook cold.LineHook) *lval.Code {
	u := newUnit(chunk, Interpreted)
	inner := func(i int) *lval.Code {
		if u.inner[i] == nil {
			u.inner[i] = tracedCode(chunk.Inner[i], hook)
		}
		return u.inner[i]
	}
	u.ForAnotherVM = func() *lval.Code { return tracedCode(chunk, hook) }
	u.Body = func(a *lval.Activation) lval.Signal {
		u.Body = u.withVarargs(cold.NewTraced(chunk, inner, hook).Run)
		return u.Body(a)
	}
	return &u.Code
}
