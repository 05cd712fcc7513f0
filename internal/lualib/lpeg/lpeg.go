package lpeg

import (
	"math"
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// Open returns the module lpeg.
func Open(L *lua.LState) lua.LValue {
	module := lval.Functions{
		"match": match, "locale": locale, "type": patternType, "P": toPattern,
		"version": func(L *lua.LState) int { return lval.Return(L, lua.LString("1.0.2")) },
		// The stack already has a limit far above the ones that scripts ask for.
		"setmaxstack": func(L *lua.LState) int { lval.CheckInt(L, 1); return 0 },

		"S": maker(set), "R": maker(ranges), "utfR": maker(runeRange), "B": maker(behind), "V": maker(reference),
		"C": plainCapture(captureSimple), "Cs": plainCapture(captureSubstitution), "Ct": plainCapture(captureTable),
		"Cf": functionCapture(captureFold), "Cmt": functionCapture(captureMatchTime),
		"Cg": maker(group), "Carg": maker(argument), "Cc": maker(constants),
		"Cp": maker(func(L *lua.LState) *pattern { return nothing().captured(L, capturePosition, 0) }),
		"Cb": maker(func(L *lua.LState) *pattern { return nothing().captured(L, captureBack, 0, lval.CheckAny(L, 1)) }),
	}.Table(L)
	lval.SetString(patternClass.Metatable(L, operators), "__index", module)
	return module
}

func operators() lval.Functions {
	return lval.Functions{
		"__mul": binary(sequence), "__add": binary(choice), "__len": unary(kindAhead), "__unm": unary(kindNot),
		"__sub": maker(difference), "__pow": maker(power), "__div": maker(divide),
		"__mod": functionCapture(captureAccumulator),
	}
}

func (p *pattern) userData(L *lua.LState) lua.LValue {
	return patternClass.New(p, patternClass.Metatable(L, operators))
}

func maker(build func(*lua.LState) *pattern) lua.LGFunction {
	return func(L *lua.LState) int { return lval.Return(L, build(L).userData(L)) }
}

func toPattern(L *lua.LState) int {
	if _, ok := patternClass.Of(lval.CheckAny(L, 1)); ok {
		return lval.Return(L, L.Get(1))
	}
	return lval.Return(L, checkPattern(L, 1).userData(L))
}

func patternType(L *lua.LState) int {
	if _, ok := patternClass.Of(lval.Arg(L, 1)); ok {
		return lval.Return(L, lua.LString("pattern"))
	}
	return lval.Return(L, lua.LNil)
}

func binary(combine func(left, right *node, offset int) *node) lua.LGFunction {
	return maker(func(L *lua.LState) *pattern {
		a, b := checkPattern(L, 1), checkPattern(L, 2)
		return newPattern(L, combine(a.root, b.root, len(a.values)), joined(a.values, b.values))
	})
}

func unary(k kind) lua.LGFunction {
	return maker(func(L *lua.LState) *pattern {
		p := checkPattern(L, 1)
		return newPattern(L, predicate(k, p.root), p.values)
	})
}

func difference(L *lua.LState) *pattern {
	a, b := checkPattern(L, 1), checkPattern(L, 2)
	if a.root.oneByte() && b.root.oneByte() {
		return &pattern{root: setNode(a.root.first.without(b.root.first))}
	}
	return newPattern(L, sequence(predicate(kindNot, b.root), a.root, len(b.values)), joined(b.values, a.values))
}

func power(L *lua.LState) *pattern {
	p, count := checkPattern(L, 1), max(lval.CheckInt(L, 2), -maxSize)
	if count < 0 {
		return newPattern(L, repetition(kindAtMost, p.root, -count), p.values)
	}
	if p.root.nullable {
		lval.Error(L, "loop body may accept empty string")
	}
	return newPattern(L, repetition(kindAtLeast, p.root, count), p.values)
}

func divide(L *lua.LState) *pattern {
	p := checkPattern(L, 1)
	switch v := lval.Arg(L, 2).(type) {
	case *lua.LFunction:
		return p.captured(L, captureFunction, 0, v)
	case *lua.LTable:
		return p.captured(L, captureQuery, 0, v)
	case lua.LString:
		p = p.captured(L, captureFormat, 0)
		p.root.text = string(v)
		return p
	case lua.LNumber:
		if !(v >= 0 && v <= math.MaxInt16) {
			lval.ArgError(L, 1, "invalid number")
		}
		return p.captured(L, captureNumbered, int(v))
	}
	lval.ArgError(L, 2, "invalid replacement value")
	return nil
}

func set(L *lua.LState) *pattern {
	var s charset
	for _, c := range []byte(lval.CheckString(L, 1)) {
		s.add(c)
	}
	return &pattern{root: setNode(&s)}
}

func ranges(L *lua.LState) *pattern {
	var s charset
	for i := 1; i <= L.GetTop(); i++ {
		ends := lval.CheckString(L, i)
		if len(ends) != 2 {
			lval.ArgError(L, i, "range must have two characters")
		}
		s.addRange(ends)
	}
	return &pattern{root: setNode(&s)}
}

func runeRange(L *lua.LState) *pattern {
	low, high := lval.CheckInt(L, 1), lval.CheckInt(L, 2)
	if low < 0 || high > utf8.MaxRune {
		lval.ArgError(L, 2, "invalid code point")
	}
	if low > high {
		lval.ArgError(L, 2, "empty range")
	}
	n := &node{kind: kindRunes, n: low, high: high, size: 1, length: variable}
	if size := utf8.RuneLen(rune(low)); size == utf8.RuneLen(rune(high)) {
		n.length = size
	}
	return &pattern{root: n}
}

func behind(L *lua.LState) *pattern {
	p := checkPattern(L, 1)
	if p.root.length == variable {
		lval.ArgError(L, 1, "pattern may not have fixed length")
	}
	if p.root.captures {
		lval.ArgError(L, 1, "pattern have captures")
	}
	return newPattern(L, predicate(kindBehind, p.root), p.values)
}

func reference(L *lua.LState) *pattern {
	if lval.IsNil(lval.Arg(L, 1)) {
		lval.ArgError(L, 1, "non-nil value expected")
	}
	return &pattern{root: &node{kind: kindReference, size: 1, length: variable, open: true}, values: []lua.LValue{L.Get(1)}}
}

func plainCapture(k captureKind) lua.LGFunction {
	return maker(func(L *lua.LState) *pattern { return checkPattern(L, 1).captured(L, k, 0) })
}

func functionCapture(k captureKind) lua.LGFunction {
	return maker(func(L *lua.LState) *pattern { return checkPattern(L, 1).captured(L, k, 0, lval.CheckFunction(L, 2)) })
}

func group(L *lua.LState) *pattern {
	if name := lval.Arg(L, 2); !lval.IsNil(name) {
		return checkPattern(L, 1).captured(L, captureNamed, 0, name)
	}
	return checkPattern(L, 1).captured(L, captureGroup, 0)
}

func argument(L *lua.LState) *pattern {
	number := lval.CheckInt(L, 1)
	if number < 1 || number > math.MaxInt16 {
		lval.ArgError(L, 1, "invalid argument index")
	}
	return nothing().captured(L, captureArgument, number)
}

func constants(L *lua.LState) *pattern {
	if L.GetTop() == 0 {
		return nothing()
	}
	return nothing().captured(L, captureConstants, L.GetTop(), lval.Args(L)...)
}

// locale gives the character classes of the C locale.
func locale(L *lua.LState) int {
	t := lval.OptTable(L, 1)
	if t == nil {
		t = lval.NewTable(0, 11)
	}
	// Each class is a name, then the ends of its ranges.
	for _, class := range []string{
		"alnum=09AZaz", "alpha=AZaz", "cntrl=\x00\x1f\x7f\x7f", "digit=09", "graph=!~", "lower=az", "print= ~",
		"punct=!/:@[`{~", "space=\t\r  ", "upper=AZ", "xdigit=09AFaf",
	} {
		name, ends, _ := strings.Cut(class, "=")
		var s charset
		for ; ends != ""; ends = ends[2:] {
			s.addRange(ends)
		}
		lval.SetString(t, name, (&pattern{root: setNode(&s)}).userData(L))
	}
	return lval.Return(L, t)
}
