package lpeg

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const (
	maxRules = 1000
	// maxGrammarNesting stops a table that contains itself.
	maxGrammarNesting = 100
)

type rule struct {
	body *node
	// offset is where the rule's values begin among the grammar's.
	offset int
}

type grammar struct {
	rules []rule
	// targets maps the position of a reference's key to its rule.
	targets map[int]int
}

// grammarBuilder ties references to rules, and refuses a grammar that would never end.
type grammarBuilder struct {
	grammar
	L       *lua.LState
	values  []lua.LValue
	keys    []lua.LValue
	numbers map[lua.LValue]int
	entered map[int]bool
	empty   map[int]bool
}

func newGrammar(L *lua.LState, t *lua.LTable, nesting int) *pattern {
	if nesting > maxGrammarNesting {
		lval.Error(L, "grammars are nested too deeply")
	}
	b := grammarBuilder{L: L, numbers: map[lua.LValue]int{}, entered: map[int]bool{}, empty: map[int]bool{}}
	b.targets = map[int]int{}
	b.collect(t, nesting)
	root := &node{kind: kindGrammar, grammar: &b.grammar, length: b.rules[0].body.length, first: b.rules[0].body.first}
	for _, r := range b.rules {
		root.size, root.depth = root.size+r.body.size+1, max(root.depth, r.body.depth+1)
		root.captures = root.captures || r.body.captures
	}
	p := newPattern(L, root, b.values)
	for _, r := range b.rules {
		eachOpen(r.body, r.offset, b.resolve)
	}
	root.nullable = b.ruleIsNullable(0)
	for i, r := range b.rules {
		b.ruleIsNullable(i)
		eachOpen(r.body, r.offset, func(n *node, base int) {
			if n.kind == kindAtLeast && b.isNullable(n.left, base) {
				lval.Errorf(L, "empty loop in rule '%s'", keyName(b.keys[i]))
			}
		})
	}
	return p
}

func (b *grammarBuilder) collect(t *lua.LTable, nesting int) {
	one := lval.Int(1)
	start := lval.Get(t, one)
	if _, named := lval.AsString(start); !named {
		start = one
	}
	switch initial := lval.Get(t, start); {
	case lval.IsNil(initial):
		lval.Error(b.L, "grammar has no initial rule")
	case !convertible(initial):
		lval.Errorf(b.L, "initial rule '%s' is not a pattern", keyName(start))
	default:
		b.add(start, initial, nesting)
	}
	for key, value := range lval.All(t) {
		if key != one && key != start {
			b.add(key, value, nesting)
		}
	}
}

func (b *grammarBuilder) add(key, value lua.LValue, nesting int) {
	if !convertible(value) {
		lval.Errorf(b.L, "rule '%s' is not a pattern", keyName(key))
	}
	p := convert(b.L, value, nesting+1)
	if len(b.rules) == maxRules {
		lval.Error(b.L, "grammar has too many rules")
	}
	b.numbers[key], b.keys = len(b.rules), append(b.keys, key)
	b.rules, b.values = append(b.rules, rule{p.root, len(b.values)}), append(b.values, p.values...)
	if len(b.values) > maxSize {
		lval.Error(b.L, tooLarge)
	}
}

// eachOpen visits the nodes that have a reference in them, with the position of their values.
func eachOpen(n *node, base int, visit func(n *node, base int)) {
	if n != nil && n.open {
		visit(n, base)
		eachOpen(n.left, base, visit)
		eachOpen(n.right, base+n.offset, visit)
	}
}

func (b *grammarBuilder) resolve(n *node, base int) {
	if n.kind != kindReference {
		return
	}
	number, defined := b.numbers[b.values[base]]
	if !defined {
		lval.Errorf(b.L, "rule '%s' undefined in given grammar", keyName(b.values[base]))
	}
	b.targets[base] = number
}

func (b *grammarBuilder) ruleIsNullable(i int) bool {
	if _, known := b.empty[i]; !known {
		if b.entered[i] {
			lval.Errorf(b.L, "rule '%s' may be left recursive", keyName(b.keys[i]))
		}
		b.entered[i] = true
		b.empty[i] = b.isNullable(b.rules[i].body, b.rules[i].offset)
	}
	return b.empty[i]
}

// isNullable follows every reference that can be reached before input is consumed.
func (b *grammarBuilder) isNullable(n *node, base int) bool {
	if !n.open {
		return n.nullable
	}
	if n.kind == kindReference {
		return b.ruleIsNullable(b.targets[base])
	}
	left := b.isNullable(n.left, base)
	switch n.kind {
	case kindSequence:
		return left && b.isNullable(n.right, base+n.offset)
	case kindChoice:
		return b.isNullable(n.right, base+n.offset) || left
	}
	return left || n.nullable
}

func keyName(key lua.LValue) string {
	if name, ok := lval.AsString(key); ok {
		return name
	}
	return "(a " + lval.TypeName(key) + ")"
}
