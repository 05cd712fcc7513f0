package stdlib

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// builtin is a function that compiled code can call by a shortcut: see lval.Shortcut.
// The shortcuts here leave conversions and errors to the function itself.
type builtin struct {
	name     string
	call     lua.LGFunction
	shortcut lval.Shortcut
}

func addBuiltins(t *lua.LTable, builtins []builtin) *lua.LTable {
	for _, b := range builtins {
		lval.SetString(t, b.name, lval.NewBuiltin(b.call, lval.HasShortcut, b.shortcut))
	}
	return t
}

func decline() (lval.Value, int) { return lval.Nil, lval.Declined }

func integer(n int) lval.Value { return lval.Num(float64(n)) }

// intAt returns args[i] as CheckInt would, or fallback if it is absent.
func intAt(args []lval.Value, i, fallback int) (n int, ok bool) {
	if i >= len(args) {
		return fallback, true
	}
	// Anything but a number reads as a NaN, which equals nothing.
	n = int(int32(args[i].Float()))
	return n, float64(n) == args[i].Float()
}

func quickSub(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) < 2 || !args[0].IsString() {
		return decline()
	}
	i, okI := intAt(args, 1, 0)
	j, okJ := intAt(args, 2, -1)
	if !okI || !okJ {
		return decline()
	}
	s := args[0].Str()
	return lval.Unbox(Substring(slice(s, i, j), s)), 1
}

func quickByte(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	i, ok := intAt(args, 1, 1)
	if j, _ := intAt(args, 2, i); !ok || len(args) == 0 || !args[0].IsString() || j != i || len(args) > 2 && !args[2].IsNumber() {
		return decline()
	}
	if s := args[0].Str(); uint(i-1) < uint(len(s)) {
		return integer(int(s[i-1])), 1
	}
	return decline()
}

func quickChar(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if c, ok := intAt(args, 0, -1); ok && len(args) == 1 && uint(c) < uint(len(oneByte)) {
		return lval.Unbox(oneByte[c]), 1
	}
	return decline()
}

func quickLen(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) == 0 || !args[0].IsString() {
		return decline()
	}
	return integer(len(args[0].Str())), 1
}

// quickFind does a plain search that starts within the subject.
func quickFind(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) < 4 || !args[0].IsString() || !args[1].IsString() || !args[3].Truthy() {
		return decline()
	}
	s, text := args[0].Str(), args[1].Str()
	from, ok := intAt(args, 2, 1)
	if !ok || from < 1 || from > len(s) {
		return decline()
	}
	i := strings.Index(s[from-1:], text)
	if i < 0 {
		return lval.Nil, 1
	}
	args[0] = integer(from + i + len(text) - 1)
	return integer(from + i), 2
}

// quickFormat does a short text of %s with strings and %d with integers.
func quickFormat(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	const longest = 128
	if len(args) == 0 || !args[0].IsString() || len(args[0].Str()) > longest {
		return decline()
	}
	format, out, next := args[0].Str(), make([]byte, 0, longest), 1
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			out = append(out, format[i])
			continue
		}
		i++
		if i == len(format) || next == len(args) {
			return decline()
		}
		if arg := args[next]; format[i] == 's' && arg.IsString() && len(out)+len(arg.Str()) <= longest {
			out = append(out, arg.Str()...)
		} else if n, ok := intAt(args, next, 0); ok && format[i] == 'd' {
			out = strconv.AppendInt(out, int64(n), 10)
		} else {
			return decline()
		}
		next++
	}
	return lval.Unbox(lval.Text(out)), 1
}

func quickInsert(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) != 2 || !args[0].IsTable() {
		return decline()
	}
	t := args[0].Table()
	t.SetInt(t.Len()+1, args[1])
	return lval.Nil, 0
}

// quickRemove takes the last item.
func quickRemove(_ *lval.Activation, args []lval.Value) (lval.Value, int) {
	if len(args) != 1 || !args[0].IsTable() {
		return decline()
	}
	t := args[0].Table()
	n := t.Len()
	if n == 0 {
		return lval.Nil, 0
	}
	last := t.GetInt(n)
	t.SetInt(n, lval.Nil)
	return last, 1
}
