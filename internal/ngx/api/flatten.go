package ngxapi

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// maxNesting stops a table that contains itself.
const maxNesting = 1000

// A Flattener turns an argument into the bytes that ngx.print or a socket sends:
// an array stands for its items, one after another.
type Flattener struct {
	L   *lua.LState
	Arg int
	// Strict allows only strings, numbers and arrays of them.
	Strict bool
	depth  int
}

// Append appends v, and reports whether its type is allowed. It raises an error
// for a bad item of an array.
func (f Flattener) Append(dst []byte, v lua.LValue) ([]byte, bool) {
	switch v := v.(type) {
	case lua.LString:
		if size := len(dst) + len(v); size > cap(dst) && !lval.HasRoom(size) {
			lval.Error(f.L, "no memory")
		}
		return append(dst, v...), true
	case lua.LNumber:
		return lval.AppendNumber(dst, float64(v)), true
	case lua.LBool, *lua.LNilType:
		return append(dst, lval.RawString(v)...), !f.Strict
	case *lua.LTable:
		return f.appendItems(dst, v), true
	}
	return append(dst, "null"...), v == luart.Null && !f.Strict
}

func (f Flattener) appendItems(dst []byte, t *lua.LTable) []byte {
	if f.depth == maxNesting {
		lval.ArgError(f.L, f.Arg, "table nested too deeply")
	}
	f.depth++
	lval.Poll(f.L)
	last := 0
	for key := range lval.All(t) {
		n, ok := key.(lua.LNumber)
		if !ok || n < 1 || float64(n) != math.Floor(float64(n)) {
			lval.ArgError(f.L, f.Arg, "non-array table found")
		}
		last = max(last, lval.ToInt(float64(n)))
	}
	if !f.Strict && !lval.HasRoom(len(dst)+last*len("nil")) {
		lval.Error(f.L, "no memory")
	}
	for i := 1; i <= last; i++ {
		item := lval.GetInt(t, i)
		longer, ok := f.Append(dst, item)
		if !ok {
			lval.ArgError(f.L, f.Arg, "bad data type "+lval.TypeName(item)+" found")
		}
		dst = longer
	}
	return dst
}

// AppendPrinted appends all the arguments of ngx.print.
func AppendPrinted(L *lua.LState, text []byte) []byte {
	for i, v := range lval.Args(L) {
		longer, ok := Flattener{L: L, Arg: i + 1}.Append(text, v)
		if !ok {
			lval.ArgError(L, i+1, "string, number, boolean, nil, ngx.null, or array table expected, but got "+lval.TypeName(v))
		}
		text = longer
	}
	return text
}
