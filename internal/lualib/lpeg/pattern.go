package lpeg

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const tooLarge = "pattern too large"

// pattern is a tree with the Lua values that it uses.
type pattern struct {
	root   *node
	values []lua.LValue
	code   []instruction // made by the first match
}

var patternClass = lval.NewClass("lpeg-pattern", (*pattern).clone, (*pattern).visit)

func (p *pattern) clone(copied func(lua.LValue) lua.LValue) *pattern {
	values := make([]lua.LValue, len(p.values))
	for i, v := range p.values {
		values[i] = copied(v)
	}
	return &pattern{p.root, values, p.code}
}

func (p *pattern) visit(visit func(lua.LValue)) {
	for _, v := range p.values {
		visit(v)
	}
}

func newPattern(L *lua.LState, root *node, values []lua.LValue) *pattern {
	if root.size > maxSize || root.depth > maxDepth || len(values) > maxSize {
		lval.Error(L, tooLarge)
	}
	return &pattern{root: root, values: values}
}

// joined returns the values of a, then those of b.
func joined(a, b []lua.LValue) []lua.LValue {
	if len(b) == 0 {
		return a
	}
	return slices.Concat(a, b)
}

func convertible(v lua.LValue) bool {
	switch v.(type) {
	case lua.LString, lua.LNumber, lua.LBool, *lua.LTable, *lua.LFunction:
		return true
	}
	_, ok := patternClass.Of(v)
	return ok
}

// convert is lpeg.P, for a value that is convertible.
func convert(L *lua.LState, value lua.LValue, nesting int) *pattern {
	switch v := value.(type) {
	case lua.LString:
		return &pattern{root: textNode(string(v))}
	case lua.LNumber:
		count := max(min(lval.ToInt(float64(v)), math.MaxInt32), -math.MaxInt32)
		if count < 0 {
			return &pattern{root: predicate(kindNot, skipNode(-count))}
		}
		return &pattern{root: skipNode(count)}
	case lua.LBool:
		if v {
			return nothing()
		}
		return &pattern{root: setNode(new(charset))}
	case *lua.LTable:
		return newGrammar(L, v, nesting)
	case *lua.LFunction:
		return nothing().captured(L, captureMatchTime, 0, v)
	}
	p, _ := patternClass.Of(value)
	return p
}

// nothing matches the empty string.
func nothing() *pattern { return &pattern{root: textNode("")} }

func checkPattern(L *lua.LState, n int) *pattern {
	v := lval.Arg(L, n)
	if !convertible(v) {
		lval.TypeError(L, n, "lpeg-pattern")
	}
	return convert(L, v, 0)
}

// captured returns p inside a capture, with that capture's number and Lua values.
func (p *pattern) captured(L *lua.LState, k captureKind, number int, values ...lua.LValue) *pattern {
	n := around(kindCapture, p.root)
	n.capture, n.n, n.offset, n.captures = k, number, len(p.values), true
	if k == captureMatchTime {
		n.length = variable
	}
	return newPattern(L, n, joined(p.values, values))
}

func match(L *lua.LState) int {
	p, subject := checkPattern(L, 1), lval.CheckString(L, 2)
	start := lval.OptInt(L, 3, 1)
	if start > 0 {
		start = min(start-1, len(subject))
	} else {
		start = max(len(subject)+start, 0)
	}
	if p.code == nil {
		eachOpen(p.root, 0, func(n *node, base int) {
			if n.kind == kindReference {
				lval.Errorf(L, "rule '%s' used outside a grammar", keyName(p.values[base]))
			}
		})
		p.code = compile(p.root)
	}
	m := matcher{L: L, subject: subject, values: p.values}
	for i := 4; i <= L.GetTop(); i++ {
		m.arguments = append(m.arguments, L.Get(i))
	}
	end, matched := m.run(p.code, start)
	if !matched {
		return lval.Return(L, lua.LNil)
	}
	var results []lua.LValue
	for i := 0; i < len(m.marks); {
		results, i = m.evaluate(results, i)
	}
	if len(results) == 0 {
		return lval.Return(L, lval.Int(end+1))
	}
	return lval.Return(L, results...)
}
