package stdlib

import (
	"fmt"
	"strings"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib/printf"
)

func stringFormat(L *lua.LState) int {
	format := lval.CheckString(L, 1)
	out := make([]byte, 0, 256)
	for arg, top := 1, L.GetTop(); ; {
		i := strings.IndexByte(format, '%')
		if i < 0 {
			return returnBytes(L, append(out, format...))
		}
		out, format = append(out, format[:i]...), format[i:]
		if strings.HasPrefix(format, "%%") {
			out, format = append(out, '%'), format[2:]
			continue
		}
		if text, ok := lval.Arg(L, arg+1).(lua.LString); ok && strings.HasPrefix(format, "%s") {
			out, format, arg = lval.AppendText(out, string(text)), format[2:], arg+1
			continue
		}
		spec, n := printf.Parse(format)
		if spec.Verb == 0 {
			return lval.Error(L, "invalid option '"+format[:n]+"' to 'format'")
		}
		arg++
		if arg > top {
			return lval.ArgError(L, arg, "value expected")
		}
		out, format = appendArgument(L, out, spec, arg), format[n:]
		lval.CheckRoom(len(out))
	}
}

func appendArgument(L *lua.LState, out []byte, spec printf.Spec, arg int) []byte {
	if w, ok := lval.CInteger(lval.Arg(L, arg)); ok && strings.IndexByte("diuoxX", spec.Verb) >= 0 {
		return spec.AppendInt(out, int64(w.Bits))
	}
	switch spec.Verb {
	case 's':
		return spec.AppendString(out, lval.ToString(L, L.Get(arg)))
	case 'q':
		return printf.AppendQuoted(out, lval.ToString(L, L.Get(arg)))
	case 'd', 'i':
		return spec.AppendInt(out, toInt64(lval.CheckNumber(L, arg)))
	case 'u', 'o', 'x', 'X':
		x := lval.CheckNumber(L, arg)
		if x >= 1<<63 {
			x -= 1 << 64
		}
		return spec.AppendInt(out, toInt64(x))
	case 'c':
		return spec.AppendChar(out, byte(narrow(lval.CheckInt(L, arg))))
	case 'p':
		return append(out, address(L.Get(arg))...)
	}
	return spec.AppendFloat(out, lval.CheckNumber(L, arg))
}

// toInt64 converts as x86 does, on every processor.
func toInt64(x float64) int64 { return int64(lval.Truncate(x, false)) }

func address(v lua.LValue) string {
	switch v := v.(type) {
	case lua.LString:
		return fmt.Sprintf("%p", unsafe.StringData(string(v)))
	case *lua.LTable, *lua.LFunction, *lua.LUserData, *lua.LState:
		_, text, _ := strings.Cut(lval.RawString(v), ": ")
		return text
	}
	return "NULL"
}
