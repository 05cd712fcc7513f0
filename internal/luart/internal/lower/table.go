package lower

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

const (
	// batchSize is how many values a constructor gathers before storing them.
	batchSize = 32
	// crowded is the register above which it gathers none, to leave room for
	// the constructors nested in it.
	crowded = 96
)

// table builds a table in the next register.
func (g *generator) table(e *syntax.Table) {
	items := 0
	for _, f := range e.Fields {
		items += flag(f.Key == nil)
	}
	open := items > 0 && e.Fields[len(e.Fields)-1].Key == nil && isMultiple(e.Fields[len(e.Fields)-1].Value)
	if items > 0 && items == len(e.Fields) && items <= batchSize && g.free < crowded && !open {
		g.shortList(e.Fields)
		return
	}
	c := constructor{table: g.free, size: arraySize(e.Fields), open: open}
	for c.rest = g.record(e.Fields); len(c.rest) > 0; g.free = c.table + 1 {
		switch f := c.rest[0]; {
		case g.constantRun(&c):
		case f.Key == nil:
			g.batch(&c)
		default:
			key := g.operand(f.Key)
			g.storeValue(place{object: c.table, key: key, target: &syntax.Index{}}, f.Value, f.Line)
			c.rest = c.rest[1:]
		}
	}
}

// constructor is a table whose fields are being emitted.
type constructor struct {
	// table is its register, and size that of its array part.
	table, size int
	// open tells whether the last field gives any number of items.
	open bool
	rest []syntax.Field
	// items is how many positional items came before rest.
	items int
}

// pushFiller begins the call of a helper whose first argument is the table.
func (g *generator) pushFiller(c *constructor, fill func(t *lua.LTable, args []lua.LValue)) int {
	call := g.reserve(2)
	g.loadConstant(call, lval.NewHelper(func(L *lua.LState) int {
		args := lval.Args(L)
		fill(args[0].(*lua.LTable), args[1:])
		return 0
	}))
	g.move(call+1, c.table)
	return call
}

// batch stores some positional items. The VM's SETLIST would not move keys out
// of the hash part, and knows only batches of one size.
func (g *generator) batch(c *constructor) {
	before, size := c.items, c.size
	call := g.pushFiller(c, func(t *lua.LTable, items []lua.LValue) { lval.SetList(t, before+1, items, size) })
	for ; len(c.rest) > 0 && c.rest[0].Key == nil; c.rest = c.rest[1:] {
		if c.items > before && (c.items-before == batchSize || g.free > crowded) {
			break
		}
		if c.items++; c.open && len(c.rest) == 1 {
			g.pushMultiple(c.rest[0].Value, allValues)
		} else {
			g.push(c.rest[0].Value)
		}
	}
	g.emit(lua.OP_CALL, call, g.span(call+1, c.open && len(c.rest) == 0), 1)
}

// constantRun stores a long run of constant fields with one call, if one comes
// next. Data files have more of them than a function has room for.
func (g *generator) constantRun(c *constructor) bool {
	var items, pairs []lua.LValue
	n := 0
	for _, f := range c.rest {
		value, ok := constantOf(f.Value)
		key, named := constantOf(f.Key)
		if number, _ := key.(lua.LNumber); !ok || f.Key != nil && (!named || key == lua.LNil || math.IsNaN(float64(number))) {
			break
		}
		if n++; named {
			pairs = append(pairs, key, value)
		} else {
			items = append(items, value)
		}
	}
	if n < batchSize {
		return false
	}
	before, size := c.items, c.size
	call := g.pushFiller(c, func(t *lua.LTable, _ []lua.LValue) {
		if len(items) > 0 {
			lval.SetList(t, before+1, items, size)
		}
		for i := 0; i < len(pairs); i += 2 {
			lval.Set(t, pairs[i], pairs[i+1])
		}
	})
	g.emit(lua.OP_CALL, call, 2, 1)
	c.rest, c.items = c.rest[n:], c.items+len(items)
	return true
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
		if v, ok := constantOf(f.Value); ok {
			if template == nil {
				template = lval.NewTable(items, 0)
			}
			lval.SetInt(template, items, lua.LTrue)
			lval.SetInt(template, items, v)
		}
	}
	if template == nil {
		return max(items, 2)
	}
	return max(items, cap(vmview.OfTable(template).Array))
}

func (g *generator) shortList(fields []syntax.Field) {
	t := g.reserve(1)
	g.emit(lua.OP_NEWTABLE, t, arraySize(fields), 0)
	for _, f := range fields {
		g.push(f.Value)
	}
	g.emit(lua.OP_SETLIST, t, len(fields), 1)
}

// record creates the table with its leading named fields, in one call and with
// one list of keys for all the tables made here. It returns the other fields.
func (g *generator) record(fields []syntax.Field) []syntax.Field {
	var names []string
	for _, f := range fields {
		name, ok := syntax.Unwrap(f.Key).(*syntax.String)
		if !ok || len(names) == batchSize || g.free+len(names) > crowded || slices.Contains(names, name.Value) {
			break
		}
		names = append(names, name.Value)
	}
	t := g.reserve(1)
	if len(names) == 0 {
		g.emit(lua.OP_NEWTABLE, t, 0, 0)
		return fields
	}
	shape := lval.NewShape(names...)
	g.loadConstant(t, lval.NewHelper(func(L *lua.LState) int {
		L.Push(shape.New(lval.Args(L)...))
		return 1
	}))
	for _, f := range fields[:len(names)] {
		g.push(f.Value)
	}
	g.emit(lua.OP_CALL, t, len(names)+1, 2)
	g.free = t + 1
	return fields[len(names):]
}
