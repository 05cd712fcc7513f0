package lower

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

const (
	// BatchSize is how many values a constructor gathers before storing them.
	BatchSize = 32
	// manyRegisters is the register above which it gathers none, to leave room for
	// the constructors nested in it.
	manyRegisters = 96
)

// Template is what a constructor knows before it evaluates anything.
type Template struct {
	// Shape has the names of the first Named fields.
	Shape *lval.Shape
	Named int
	// Items is the size of the array part.
	Items int
}

// Fill stores positional items, and constant fields.
type Fill struct {
	// First is the key of the first item, and Size the template's Items.
	First, Size int
	// Items and Pairs, which alternates keys and values, are the constants, if any.
	Items, Pairs []lval.Value
}

// Apply stores items in t, or else the constants.
func (f *Fill) Apply(t *lval.Table, items []lval.Value) {
	if f.Items != nil {
		items = f.Items
	}
	if len(items) > 0 {
		t.SetList(f.First, items, f.Size)
	}
	for i := 0; i < len(f.Pairs); i += 2 {
		t.Set(f.Pairs[i], f.Pairs[i+1])
	}
}

var noNames = lval.NewShape()

func templateOf(fields []syntax.Field) Template {
	var names []string
	for _, f := range fields {
		name, ok := syntax.Unwrap(f.Key).(*syntax.String)
		if !ok || len(names) == BatchSize || slices.Contains(names, name.Value) {
			break
		}
		names = append(names, name.Value)
	}
	template := Template{Shape: noNames, Named: len(names), Items: arraySize(fields)}
	if len(names) > 0 {
		template.Shape = lval.NewShape(names...)
	}
	return template
}

// table builds a table in the next register.
func (g *generator) table(e *syntax.Table) {
	t, template := g.reserve(1), g.template(e.Fields)
	g.chunk.Templates[g.pc()+1] = template
	g.emit(lua.OP_NEWTABLE, t, 0, 0)
	note(g.at.Exprs, syntax.Expr(e), g.pc())
	for rest, items := e.Fields, 0; len(rest) > 0; g.free = t + 1 {
		fill, n := ConstantFill(rest)
		count := 1
		if n == 0 && rest[0].Key != nil {
			key := g.operand(rest[0].Key)
			g.storeValue(place{object: t, key: key, target: &syntax.Index{}}, rest[0].Value, rest[0].Line)
			note(g.at.Fields, &rest[0], g.pc())
			rest = rest[1:]
			continue
		}
		if n == 0 {
			n, count = g.pushItems(rest)
		}
		fill.First, fill.Size = items+1, template.Items
		g.chunk.Fills[g.pc()+1] = &fill
		g.emit(lua.OP_SETLIST, t, count, 0)
		rest, items = rest[n:], items+len(fill.Items)+max(count-1, 0)
	}
}

// template shares one shape among the constructors of a function that begin with
// the same names, as the rows of a data file do.
func (g *generator) template(fields []syntax.Field) Template {
	if g.chunk.Templates == nil {
		g.chunk.Templates, g.chunk.Fills = map[int]Template{}, map[int]*Fill{}
	}
	sameName := func(a, b syntax.Field) bool {
		x, ok := a.Key.(*syntax.String)
		y, _ := b.Key.(*syntax.String)
		return ok && y != nil && x.Value == y.Value
	}
	if g.lastFields == nil || !slices.EqualFunc(fields, g.lastFields, sameName) {
		g.lastFields, g.lastTemplate = fields, templateOf(fields)
	}
	return g.lastTemplate
}

// pushItems evaluates some leading positional fields. It returns how many, and
// an instruction's count of their values.
func (g *generator) pushItems(fields []syntax.Field) (n, count int) {
	for ; n < len(fields) && fields[n].Key == nil; n++ {
		if n > 0 && (n == BatchSize || g.free > manyRegisters) {
			break
		}
		if n == len(fields)-1 && IsMultiple(fields[n].Value) {
			g.pushMultiple(fields[n].Value, allValues)
			return n + 1, 0
		}
		g.push(fields[n].Value)
	}
	return n, n + 1
}

// ConstantFill takes the n constant fields that come next, if they are many.
// Data files have more of them than a function has room for.
func ConstantFill(fields []syntax.Field) (fill Fill, n int) {
	if len(fields) < BatchSize {
		return Fill{}, 0
	}
	for _, f := range fields {
		value, ok := ConstantOf(f.Value)
		key, named := ConstantOf(f.Key)
		if number, _ := key.(lua.LNumber); !ok || f.Key != nil && (!named || key == lua.LNil || math.IsNaN(float64(number))) {
			break
		}
		n++
		if named {
			fill.Pairs = append(fill.Pairs, lval.Unbox(key), lval.Unbox(value))
		} else {
			fill.Items = append(fill.Items, lval.Unbox(value))
		}
	}
	if n < BatchSize {
		return Fill{}, 0
	}
	return fill, n
}

// arraySize returns the size of the array part that LuaJIT gives a constructor,
// which decides # if an item is nil. It inserts the constant items in advance,
// one by one, and only then makes room for the rest.
func arraySize(fields []syntax.Field) int {
	var template *lua.LTable
	items := 0
	for _, f := range fields {
		if f.Key != nil {
			continue
		}
		items++
		if v, ok := ConstantOf(f.Value); ok {
			if template == nil {
				template = lval.NewTable(items, 0)
			}
			lval.SetInt(template, items, lua.LTrue)
			lval.SetInt(template, items, v)
		}
	}
	switch {
	case items == 0:
		return 0
	case template == nil:
		return max(items, 2)
	}
	return max(items, lval.TableOf(template).ArraySize())
}
