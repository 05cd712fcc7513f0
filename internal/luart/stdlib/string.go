package stdlib

import (
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

func (lib library) stringFunctions() []function {
	return []function{
		{"gmatch", lib.gmatch},
		{"gsub", lib.gsub},
		{"lower", changeCase('A', 'Z')},
		{"match", lib.match},
		{"rep", stringRep},
		{"reverse", stringReverse},
		{"upper", changeCase('a', 'z')},
	}
}

func (lib library) stringBuiltins() []builtin {
	return []builtin{
		{"byte", stringByte, quickByte},
		{"char", stringChar, quickChar},
		{"find", lib.find, quickFind},
		{"format", stringFormat, quickFormat},
		{"len", stringLen, quickLen},
		{"sub", stringSub, quickSub},
	}
}

// oneByte holds every string of one byte, boxed.
var oneByte = func() (table [256]lua.LValue) {
	for c := range table {
		table[c] = lval.Intern(string([]byte{byte(c)})).Box()
	}
	return table
}()

// Substring boxes part, a slice of whole. A small part of a large string is
// copied: a script that keeps one token of each body must not keep the bodies.
func Substring(part, whole string) lua.LValue {
	switch {
	case part == "":
		return lua.LString("")
	case len(part) == 1:
		return oneByte[part[0]]
	case len(whole) > 256 && len(part) < len(whole)/4:
		return lua.LString(strings.Clone(part))
	}
	return lua.LString(part)
}

// narrow cuts a position to 32 bits as LuaJIT does on x86, where whatever does
// not fit becomes the lowest value.
func narrow(n int) int {
	if n != int(int32(n)) {
		return math.MinInt32
	}
	return n
}

// slice returns the bytes from i to j, which count from 1, or from the end if negative.
func slice(s string, i, j int) string {
	i = narrow(i)
	if i < 0 {
		i += len(s) + 1
	}
	j = narrow(j)
	if j < 0 {
		j += len(s) + 1
	}
	i, j = max(i, 1), min(j, len(s))
	if i > j {
		return ""
	}
	return s[i-1 : j]
}

func stringSub(L *lua.LState) int {
	s := lval.CheckString(L, 1)
	return lval.Return(L, Substring(slice(s, lval.CheckInt(L, 2), lval.OptInt(L, 3, -1)), s))
}

func stringByte(L *lua.LState) int {
	s, i := lval.CheckString(L, 1), lval.OptInt(L, 2, 1)
	s = slice(s, i, lval.OptInt(L, 3, i))
	if len(s) > MaxResults {
		return lval.Error(L, "string slice too long")
	}
	for i := range len(s) {
		L.Push(lval.Int(int(s[i])))
	}
	return len(s)
}

func stringChar(L *lua.LState) int {
	b := make([]byte, 0, 64)
	for n := range L.GetTop() {
		c := lval.CheckInt(L, n+1)
		if c < 0 || c > 255 {
			return lval.ArgError(L, n+1, "invalid value")
		}
		b = append(b, byte(c))
	}
	if len(b) == 1 {
		return lval.Return(L, oneByte[b[0]])
	}
	return returnBytes(L, b)
}

func stringLen(L *lua.LState) int {
	return lval.Return(L, lval.Int(len(lval.CheckString(L, 1))))
}

// changeCase flips the case of the letters from first to last.
func changeCase(first, last byte) lua.LGFunction {
	return func(L *lua.LState) int {
		s := lval.CheckString(L, 1)
		i := 0
		for i < len(s) && (s[i] < first || s[i] > last) {
			i++
		}
		if same := L.Get(1); i == len(s) && same.Type() == lua.LTString {
			return lval.Return(L, same)
		}
		b := []byte(s)
		for ; i < len(b); i++ {
			if first <= b[i] && b[i] <= last {
				b[i] ^= 0x20
			}
		}
		return returnBytes(L, b)
	}
}

func stringRep(L *lua.LState) int {
	s, n, sep := lval.CheckString(L, 1), lval.CheckInt(L, 2), lval.OptString(L, 3, "")
	unit := s + sep
	if n <= 0 || unit == "" {
		return lval.Return(L, lua.LString(""))
	}
	lval.CheckRoom(min(n, lval.MaxStringLength+2)*len(unit) - len(sep))
	all := strings.Repeat(unit, n)
	return lval.Return(L, lua.LString(all[:len(all)-len(sep)]))
}

func stringReverse(L *lua.LState) int {
	b := []byte(lval.CheckString(L, 1))
	slices.Reverse(b)
	return returnBytes(L, b)
}
