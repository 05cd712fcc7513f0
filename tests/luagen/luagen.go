// Package luagen writes random Lua programs, for comparing one implementation
// with another. It imports nothing of the gateway.
//
// A program always ends, and depends on nothing that Lua leaves open: the order
// of pairs, addresses, the length of a table with holes, or the 5.2 extras.
// Variables keep one type, so that most operations succeed; now and then an
// operand of the wrong type is used on purpose.
package luagen

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Prelude defines the functions that programs use, and run(seed, source), which
// prints one line with all that a program observed. Error messages appear in
// that line between << and >>.
//
//go:embed prelude.lua
var Prelude string

// Batch returns a script that runs the programs of count seeds from first on.
func Batch(first uint64, count int) string {
	var out strings.Builder
	out.WriteString(Prelude)
	for seed := first; seed < first+uint64(count); seed++ {
		fmt.Fprintf(&out, "run(%d, [=====[\n%s]=====])\n", seed, Program(seed))
	}
	return out.String()
}

// Program returns the program of a seed.
func Program(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), budget: 40, frame: frame{varargs: true}}
	head := ""
	for t := range kinds {
		head += g.declare(t) + "\n"
	}
	if g.chance(50) {
		head += g.caches() + "\n"
	}
	return head + g.statements(6+g.IntN(8)) + "out(" + g.everything() + ")\n"
}

// kind is the type that a variable keeps.
type kind int

const (
	number kind = iota
	text
	anything // a number, a string, a boolean or nil
	list     // a sequence of numbers, never empty
	record   // has a number n, a string s and a method m, and any other keys
	object   // has every metamethod
	function // takes and returns values of the kind anything
	kinds
)

type variable struct {
	name string
	kind kind
	// fixed variables control a loop, or could make a function recursive.
	fixed bool
}

type generator struct {
	*rand.Rand
	scope []variable
	names int
	// budget is how many more statements may be written.
	budget int
	depth  int
	frame
}

// frame is what is allowed in the function being written.
type frame struct {
	varargs, inLoop, inCoroutine, mayReturn bool
	// labels are those that a goto may jump to.
	labels []string
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) bind(name string, k kind, fixed bool) {
	g.scope = append(g.scope, variable{name, k, fixed})
}

// variable returns a variable in scope, or "" if there is none.
func (g *generator) variable(k kind, toAssign bool) string {
	var names []string
	for _, v := range g.scope {
		if v.kind == k && (!toAssign || !v.fixed) {
			names = append(names, v.name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return g.pick(names...)
}

func (g *generator) everything() string {
	var names []string
	for _, v := range g.scope[:min(len(g.scope), 30)] {
		names = append(names, v.name)
	}
	return strings.Join(names, ", ")
}

// expand fills in a form, where $ and a letter stands for a part:
//
//	n s a l r o f   an expression of that kind; in capitals, a variable
//	x y             a number or a string as an operand, at times of the wrong type
//	c a condition   k a table's key   m a list of values
//	b a block       _ a space or a new line
func (g *generator) expand(form string) string {
	const letters = "nsalrof"
	var out strings.Builder
	for {
		before, after, found := strings.Cut(form, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		switch c := after[0]; c {
		case 'c':
			out.WriteString(g.condition())
		case 'k':
			out.WriteString(g.key())
		case 'm':
			out.WriteString(g.values())
		case 'b':
			out.WriteString(g.block())
		case 'x':
			out.WriteString(g.operand(number))
		case 'y':
			out.WriteString(g.operand(text))
		case '_':
			out.WriteString(g.pick(" ", " ", " ", " ", "\n"))
		default:
			if k := strings.IndexByte(letters, c); k >= 0 {
				out.WriteString(g.expression(kind(k)))
			} else {
				out.WriteString(g.prefix(kind(strings.IndexByte(letters, c|0x20))))
			}
		}
		form = after[1:]
	}
}

func (g *generator) oneOf(forms ...string) string { return g.expand(g.pick(forms...)) }
