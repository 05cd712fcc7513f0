package ngxhttp

import (
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
)

func varRows() []ngxapi.Row {
	return []ngxapi.Row{
		variablesRow(),
		ngxapi.ProxyRow("ngx.arg", luahttp.Set.Bit|luahttp.BodyFilter.Bit, getArg, setArg),
	}
}

func getVariable(L *lua.LState) int {
	e := requestEnv(L)
	return e.IndexVariable(L, e.Request, &e.Request.Values)
}

func getArg(L *lua.LState) int {
	x := exchangeOf(L)
	index, _ := lval.Arg(L, 2).(lua.LNumber)
	switch i, phase := lval.ToInt(float64(index)), luart.TaskOf(L).Phase; {
	case phase == luahttp.Set && i >= 1 && i <= len(x.Args) && x.Args[i-1] != "":
		return lval.Return(L, lval.Piece(x.Args[i-1]))
	case phase == luahttp.BodyFilter && i == 1:
		return lval.Return(L, lua.LString(x.Chunk.Data))
	case phase == luahttp.BodyFilter && i == 2:
		return lval.Return(L, lval.Bool(x.Chunk.Last))
	case phase != luahttp.Set && phase != luahttp.BodyFilter:
		return lval.Error(L, "API disabled in the current context")
	}
	return lval.Return(L, lua.LNil)
}

func setArg(L *lua.LState) int {
	ngxapi.CheckPhase(L, luahttp.BodyFilter.Bit)
	chunk, value := &exchangeOf(L).Chunk, lval.Arg(L, 3)
	switch index := lval.CheckInt(L, 2); {
	case index == 2:
		chunk.Last = lval.Truthy(value)
	case index != 1:
		return lval.Errorf(L, "bad index: %d", index)
	case lval.IsNil(value):
		chunk.Data = nil
	case value.Type() == lua.LTTable:
		chunk.Data, _ = ngxapi.Flattener{L: L, Arg: 3, Strict: true}.Append(nil, value)
	default:
		text, ok := lval.AsString(value)
		if !ok {
			return lval.Error(L, "bad chunk data type: "+lval.TypeName(value))
		}
		chunk.Data = readOnly(text)
	}
	return 0
}

func setVariable(L *lua.LState) int {
	e := requestEnv(L)
	return e.SetVariable(L, e.Request)
}

// readOnly returns the bytes of s without a copy. They must not be written.
func readOnly(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
