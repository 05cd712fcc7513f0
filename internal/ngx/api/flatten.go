package ngxapi

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// maxNesting stops a table that contains itself.
const maxNesting = 1000

// flattener turns an argument into the bytes that ngx.print sends: an array
// stands for its items, one after another.
type flattener struct {
	L   *lua.LState
	arg int
	// strict allows only strings, numbers and arrays of them.
	strict bool
}

// scalar appends anything but a table, and reports whether it could.
func (f flattener) scalar(dst []byte, v lua.LValue) ([]byte, bool) {
	switch v := v.(type) {
	case lua.LString:
		if len(v) > lval.MaxStringLength-len(dst) {
			lval.Error(f.L, "no memory")
		}
		return append(dst, v...), true
	case lua.LNumber:
		return lval.AppendNumber(dst, float64(v)), true
	case lua.LBool, *lua.LNilType:
		return append(dst, lval.RawString(v)...), !f.strict
	}
	return append(dst, "null"...), v == luart.Null && !f.strict
}

func (f flattener) table(dst []byte, t *lua.LTable, depth int) []byte {
	if depth == maxNesting {
		lval.ArgError(f.L, f.arg, "table nested too deeply")
	}
	lval.Poll(f.L)
	last := 0
	for key := range lval.All(t) {
		n, ok := key.(lua.LNumber)
		if !ok || n < 1 || float64(n) != math.Floor(float64(n)) {
			lval.ArgError(f.L, f.arg, "non-array table found")
		}
		last = max(last, lval.ToInt(float64(n)))
	}
	if last > (lval.MaxStringLength-len(dst))/len("nil") {
		lval.Error(f.L, "no memory")
	}
	for i := 1; i <= last; i++ {
		item := lval.GetInt(t, i)
		var ok bool
		if nested, isTable := item.(*lua.LTable); isTable {
			dst = f.table(dst, nested, depth+1)
		} else if dst, ok = f.scalar(dst, item); !ok {
			lval.ArgError(f.L, f.arg, "bad data type "+lval.TypeName(item)+" found")
		}
	}
	return dst
}
