package cjson

import (
	"math"
	"strconv"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

const (
	maxPooledBuffer = 1 << 20
	// slack is room for a number, an escape or punctuation, so that the buffer grows only where that is checked.
	slack = 64
)

type encoder struct {
	L *lua.LState
	*options
	out   []byte
	depth int
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func encode(L *lua.LState) int {
	checkOneArgument(L)
	e := encoders.Get().(*encoder)
	e.L, e.options = L, optionsOf(L)
	e.value(L.Get(1))
	L.Push(lua.LString(e.out))
	if cap(e.out) <= maxPooledBuffer {
		*e = encoder{out: e.out[:0]}
		encoders.Put(e)
	}
	return 1
}

func (e *encoder) refuse(v lua.LValue, reason string) {
	lval.Error(e.L, "Cannot serialise "+lval.TypeName(v)+": "+reason)
}

// value reports false if v has no JSON form and is to be left out.
func (e *encoder) value(v lua.LValue) bool {
	switch x := v.(type) {
	case lua.LString:
		e.text(string(x))
	case lua.LNumber:
		e.number(x)
	case lua.LBool:
		e.out = strconv.AppendBool(e.out, bool(x))
	case *lua.LTable:
		e.table(x)
	default:
		if _, ok := emptyArrayClass.Of(v); ok {
			e.out = append(e.out, "[]"...)
		} else if lval.IsNil(v) || v == luart.Null {
			e.out = append(e.out, "null"...)
		} else if e.skipUnsupported {
			return false
		} else {
			e.refuse(v, "type not supported")
		}
	}
	return true
}

// escapes gives the letter that follows the backslash, for the bytes that need one.
var escapes = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 'u'
	}
	table['\b'], table['\t'], table['\n'], table['\f'], table['\r'] = 'b', 't', 'n', 'f', 'r'
	table['"'], table['\\'], table['/'], table[0x7f] = '"', '\\', '/', 'u'
	return table
}()

func (e *encoder) text(s string) {
	const hex = "0123456789abcdef"
	out, copied := append(lval.Grow(e.out, len(s)+slack), '"'), 0
	for i := range len(s) {
		letter := escapes[s[i]]
		if letter == 0 || letter == '/' && !e.escapeSlash {
			continue
		}
		out = lval.Grow(out, len(s)-copied+slack)
		out, copied = append(append(out, s[copied:i]...), '\\', letter), i+1
		if letter == 'u' {
			out = append(out, '0', '0', hex[s[i]>>4], hex[s[i]&15])
		}
	}
	e.out = append(append(out, s[copied:]...), '"')
}

func (e *encoder) number(n lua.LNumber) {
	switch x := float64(n); {
	case x == math.Trunc(x) && x != 0 && math.Abs(x) < math.Pow10(e.precision):
		e.out = strconv.AppendInt(e.out, int64(x), 10)
	case !math.IsNaN(x) && !math.IsInf(x, 0):
		e.out = strconv.AppendFloat(e.out, x, 'g', e.precision, 64)
	case e.encodeInvalid == refuseInvalid:
		e.refuse(n, "must not be NaN or Infinity")
	case e.encodeInvalid == nullInvalid:
		e.out = append(e.out, "null"...)
	case x > 0:
		e.out = append(e.out, "Infinity"...)
	case x < 0:
		e.out = append(e.out, "-Infinity"...)
	default:
		e.out = append(e.out, "NaN"...)
	}
}

func (e *encoder) table(t *lua.LTable) {
	e.depth++
	if e.depth > min(e.encodeDepth, depthCeiling) {
		lval.Errorf(e.L, "Cannot serialise, excessive nesting (%d)", e.depth)
	}
	if n, isArray := e.arrayLength(t); isArray {
		e.array(t, n)
	} else {
		e.object(t)
	}
	e.depth--
}

// arrayLength decides whether t is an array.
func (e *encoder) arrayLength(t *lua.LTable) (n int, isArray bool) {
	hasMeta := !lval.IsNil(t.Metatable)
	if hasMeta && t.Metatable == lval.GetString(e.L.G.Registry, arrayKey) {
		return lval.Len(t), true
	}
	if hasMeta {
		if length := lval.Metamethod(e.L, t, "__len"); !lval.IsNil(length) {
			x, _ := lval.ToNumber(lval.Call1(e.L, length, t))
			return lval.ToInt(x), true
		}
	}
	n, isArray = e.highestIndex(t)
	if isArray && (n > 0 || !e.emptyIsObject) {
		return n, true
	}
	if hasMeta && t.Metatable == lval.GetString(e.L.G.Registry, emptyArrayKey) {
		return lval.Len(t), true
	}
	return 0, false
}

// highestIndex fails unless all keys are positive integers, with few enough gaps.
func (e *encoder) highestIndex(t *lua.LTable) (highest int, ok bool) {
	items := 0
	for key := range lval.All(t) {
		k, ok := key.(lua.LNumber)
		if !ok || k < 1 || float64(k) != math.Floor(float64(k)) {
			return 0, false
		}
		highest = max(highest, lval.ToInt(float64(k)))
		items++
	}
	if e.sparseRatio > 0 && highest > items*e.sparseRatio && highest > e.sparseSafe {
		if !e.convertSparse {
			e.refuse(t, "excessively sparse array")
		}
		return 0, false
	}
	return highest, true
}

func (e *encoder) array(t *lua.LTable, n int) {
	lval.CheckAppend(e.out, 2*n)
	raw := lval.IsNil(t.Metatable)
	e.out = append(e.out, '[')
	first := len(e.out)
	for i := 1; i <= n; i++ {
		item := lval.GetInt(t, i)
		if !raw {
			item = lval.Index(e.L, t, lval.Int(i))
		}
		if start := e.separate(first); !e.value(item) {
			e.out = e.out[:start]
		}
	}
	e.finish(first, ']')
}

func (e *encoder) object(t *lua.LTable) {
	e.out = append(e.out, '{')
	first := len(e.out)
	for key, item := range lval.All(t) {
		start := e.separate(first)
		switch k := key.(type) {
		case lua.LString:
			e.text(string(k))
		case lua.LNumber:
			e.out = append(e.out, '"')
			e.number(k)
			e.out = append(e.out, '"')
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out = append(e.out, ':')
		if e.indent != "" {
			e.out = append(e.out, ' ')
		}
		if !e.value(item) {
			e.out = e.out[:start]
		}
	}
	e.finish(first, '}')
}

// checkRoom stops output that grows without bound, as that of a table which
// holds the same table twice at each level does.
func (e *encoder) checkRoom(more int) {
	e.out = lval.Grow(e.out, more+slack)
	lval.Poll(e.L)
}

// separate begins a member of the container whose members start at the offset
// first, and returns the offset to go back to if it is left out.
func (e *encoder) separate(first int) int {
	e.checkRoom(0)
	start := len(e.out)
	if start > first {
		e.out = append(e.out, ',')
	}
	e.newline(e.depth)
	return start
}

func (e *encoder) finish(first int, closer byte) {
	e.out = lval.Grow(e.out, 1)
	if len(e.out) > first {
		e.newline(e.depth - 1)
	}
	e.out = append(e.out, closer)
}

func (e *encoder) newline(depth int) {
	if e.indent == "" {
		return
	}
	e.checkRoom(depth * len(e.indent))
	e.out = append(e.out, '\n')
	for range depth {
		e.out = append(e.out, e.indent...)
	}
}
