package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/syntax"
	"gateway/internal/luart/vmview"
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
	t, size := g.free, arraySize(e.Fields)
	rest := g.record(e.Fields)
	for stored := 0; len(rest) > 0; g.free = t + 1 {
		if f := rest[0]; f.Key != nil {
			key := g.operand(f.Key)
			g.storeValue(place{object: t, key: key, target: &syntax.Index{}}, f.Value, f.Line)
			rest = rest[1:]
			continue
		}
		// The VM's SETLIST knows only the array part, and fixed batches.
		call := g.reserve(2)
		g.loadConstant(call, listHelper(stored+1, size))
		g.move(call+1, t)
		for first := stored; len(rest) > 0 && rest[0].Key == nil; rest = rest[1:] {
			if stored > first && (stored-first == batchSize || g.free > crowded) {
				break
			}
			if stored++; open && len(rest) == 1 {
				g.pushMultiple(rest[0].Value, allValues)
			} else {
				g.push(rest[0].Value)
			}
		}
		g.emit(lua.OP_CALL, call, g.span(call+1, open && len(rest) == 0), 1)
	}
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

// listHelper stores its arguments after the first, a table, from the index
// first on, in an array part of the given size.
func listHelper(first, size int) *lua.LFunction {
	return lval.NewHelper(func(L *lua.LState) int {
		args := lval.Args(L)
		if t, ok := args[0].(*lua.LTable); ok {
			lval.SetList(t, first, args[1:], size)
		}
		return 0
	})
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
