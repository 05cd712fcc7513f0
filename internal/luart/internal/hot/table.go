package hot

import (
	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// table compiles a constructor. The values of its leading named fields are computed
// first, and the other fields are statements on the table, which is kept in a register.
func (c *compiler) table(e *syntax.Table) expr {
	template, at := c.chunk.Templates[c.at.Exprs[e]], c.free
	create := newTable(template, c.list(fieldValues(e.Fields[:template.Named]), false))
	if template.Named == len(e.Fields) {
		return create
	}
	outer := c.steps
	c.steps, c.free = nil, at
	c.reserve(1)
	for rest, items := e.Fields[template.Named:], 0; len(rest) > 0; c.free = at + 1 {
		fill, n := lower.ConstantFill(rest)
		if n == 0 && rest[0].Key != nil {
			c.add(c.storeIn(at, rest[0].Key, rest[0].Value, c.at.Fields[&rest[0]]))
			rest = rest[1:]
			continue
		}
		var values list
		if n == 0 {
			for n < min(len(rest), lower.BatchSize) && rest[n].Key == nil {
				n++
			}
			values = c.list(fieldValues(rest[:n]), n == len(rest))
		}
		fill.First, fill.Size = items+1, template.Items
		c.add(fillTable(at, &fill, &values))
		rest, items = rest[n:], items+len(fill.Items)+len(values.fixed)
	}
	fields := c.steps.single()
	c.steps = outer
	return construct(at, create, fields)
}

func fieldValues(fields []syntax.Field) []syntax.Expr {
	values := make([]syntax.Expr, len(fields))
	for i, f := range fields {
		values[i] = f.Value
	}
	return values
}

//go:noinline
func newTable(template lower.Template, named list) expr {
	shape, items, first, values := template.Shape, template.Items, named.first, named.fixed
	return func(a *frame) value {
		push(a, first, values)
		return shape.Make(a.Window(first, len(values)), items).Value()
	}
}

//go:noinline
func fillTable(at int, fill *lower.Fill, values *list) stmt {
	return func(a *frame) signal {
		n := values.push(a)
		fill.Apply(a.R(at).Table(), a.Window(at+1, n))
		return lval.Proceed
	}
}

//go:noinline
func construct(at int, create expr, fields stmt) expr {
	return func(a *frame) value {
		t := create(a)
		*a.R(at) = t
		fields(a)
		return t
	}
}
