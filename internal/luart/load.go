package luart

import (
	"io"
	"os"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/lval"
)

func baseLoad(L *lua.LState) int {
	source, isText := lval.AsString(L.Get(1))
	name := lval.OptString(L, 2, source)
	if !isText {
		lval.CheckFunction(L, 1)
		name = lval.OptString(L, 2, "=(load)")
		var err lua.LValue
		source, err = readPieces(L)
		if err != nil {
			return lval.Return(L, lua.LNil, err)
		}
	}
	return loadSource(L, []byte(source), name, 3)
}

// readPieces calls load's reader function until it has nothing more.
func readPieces(L *lua.LState) (string, lua.LValue) {
	var source strings.Builder
	for source.Len() <= lval.MaxStringLength {
		lval.Poll(L)
		L.Push(L.Get(1))
		if err, ok := PCall(L, 0, 1); !ok {
			return "", err
		}
		value := L.Get(-1)
		L.Pop(1)
		piece, ok := lval.AsString(value)
		if !ok && !lval.IsNil(value) {
			return "", lua.LString(lval.Where(L, 1) + "reader function must return a string")
		}
		if piece == "" {
			return source.String(), nil
		}
		source.WriteString(piece)
	}
	return "", lua.LString("not enough memory")
}

// loadSource finishes load and loadfile, whose mode and environment are at modeArg and after it.
func loadSource(L *lua.LState, source []byte, name string, modeArg int) int {
	kind := "t"
	if lower.IsDump(source) {
		kind = "b"
	}
	if !strings.Contains(lval.OptString(L, modeArg, "bt"), kind) {
		return lval.Fail(L, "attempt to load chunk with wrong mode")
	}
	code, err := lower.Compile(source, name)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	fn := WorkerOf(L).newFunction(L, code)
	if env, ok := L.Get(modeArg + 1).(*lua.LTable); ok {
		fn.Env = env
	}
	return lval.Return(L, fn)
}

func baseLoadFile(L *lua.LState) int {
	if lval.IsNil(L.Get(1)) {
		source, err := io.ReadAll(os.Stdin)
		if err != nil {
			return lval.Fail(L, fileError("read", "stdin", err).Message)
		}
		return loadSource(L, skipPreamble(source), "=stdin", 2)
	}
	path, from := lval.CheckString(L, 1), WorkerOf(L).scriptSource()
	source, err := from.read(path)
	if err != nil {
		return lval.Fail(L, err.Message)
	}
	results := loadSource(L, source, "@"+path, 2)
	if results == 1 {
		from.compiled(path, source)
	}
	return results
}

func baseDoFile(L *lua.LState) int {
	L.SetTop(1)
	if baseLoadFile(L) == 2 {
		lval.Raise(L, L.Get(-1))
	}
	lval.Call(L, 0, lua.MultRet)
	return L.GetTop() - 1
}

func stringDump(L *lua.LState) int {
	dump, err := lower.Dump(lval.CheckFunction(L, 1))
	if err != nil {
		return lval.Error(L, err.Error())
	}
	return lval.Return(L, lua.LString(dump))
}
