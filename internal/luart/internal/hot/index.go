package hot

import (
	"slices"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// field is a place that reads a named field of a register or an upvalue.
type field struct {
	lval.Field
	index, address int
}

// path is a place that reads one named field after another, as in ngx.var.host.
// addresses has those of the reads.
type path struct {
	links     []lval.Field
	addresses []int
}

// path compiles a global, or a chain of named fields.
func (c *compiler) path(e syntax.Expr) expr {
	var p path
	add := func(name string) {
		p.links, p.addresses = append(p.links, lval.NewField(name)), append(p.addresses, c.at.Exprs[e])
	}
	for {
		index, ok := e.(*syntax.Index)
		if !ok {
			break
		}
		name, ok := syntax.Unwrap(index.Key).(*syntax.String)
		if !ok {
			break
		}
		add(name.Value)
		e = syntax.Unwrap(index.Object)
	}
	global, isGlobal := e.(*syntax.Global)
	if isGlobal {
		add(global.Name)
	}
	slices.Reverse(p.links)
	slices.Reverse(p.addresses)
	if isGlobal {
		return follow[inGlobals](p, 0, nil)
	}
	switch start := c.operand(e); {
	case start.from == register && len(p.links) == 1:
		return getField[inRegister](&field{p.links[0], int(start.index), p.addresses[0]})
	case start.from == upvalue && len(p.links) == 1:
		return getField[inUpvalue](&field{p.links[0], int(start.index), p.addresses[0]})
	case start.from == register:
		return follow[inRegister](p, int(start.index), nil)
	case start.from == upvalue:
		return follow[inUpvalue](p, int(start.index), nil)
	default:
		return follow[isComputed](p, 0, start.asExpr())
	}
}

// inGlobals is the start of a path that has no operand.
type inGlobals = isConstant

//go:noinline
func follow[From source](p path, index int, eval expr) expr {
	links, addresses := p.links, p.addresses
	// The last read is the one that tends to need its address, as in ngx.var.host.
	last := addresses[len(addresses)-1]
	return func(a *frame) value {
		var from From
		var object value
		switch len(from) {
		case register:
			object = *a.R(index)
		case upvalue:
			object = *a.Upvalue(index)
		case computed:
			object = eval(a)
		default:
			object = a.Globals().Value()
		}
		for i := range links {
			if object.IsTable() {
				if slot := links[i].Slot(object.Table()); slot != nil && !slot.IsNil() {
					object = *slot
					continue
				}
			}
			a.Pc = last
			if i < len(links)-1 {
				a.Pc = addresses[i]
			}
			object = links[i].Get(a, object)
		}
		return object
	}
}

func (c *compiler) index(e *syntax.Index) expr {
	if _, named := syntax.Unwrap(e.Key).(*syntax.String); named {
		return c.path(e)
	}
	if n, ok := syntax.Unwrap(e.Key).(*syntax.Number); ok && n.Value >= 1 && n.Value == float64(int32(n.Value)) {
		return getItemByObject(c.operand(e.Object), int(n.Value), c.at.Exprs[e])
	}
	p := c.pair(e.Object, e.Key, c.at.Exprs[e])
	switch {
	case p.left.from == register:
		return getIndexByKey[inRegister](&p)
	case p.left.from == upvalue && isPlain(e.Key):
		return getIndexByKey[inUpvalue](&p)
	}
	p.left.eval = p.left.asExpr()
	return getIndexByKey[isComputed](&p)
}

//go:noinline
func getField[From source](f *field) expr {
	return func(a *frame) value {
		var from From
		var object value
		if len(from) == register {
			object = *a.R(f.index)
		} else {
			object = *a.Upvalue(f.index)
		}
		if object.IsTable() {
			if slot := f.Slot(object.Table()); slot != nil && !slot.IsNil() {
				return *slot
			}
		}
		a.Pc = f.address
		return f.Get(a, object)
	}
}

func getItemByObject(object operand, i, address int) expr {
	if object.from == register {
		return getItem[inRegister](int(object.index), nil, i, address)
	}
	return getItem[isComputed](0, object.asExpr(), i, address)
}

// getItem reads a key that is a constant positive integer.
//
//go:noinline
func getItem[From source](index int, eval expr, i, address int) expr {
	return func(a *frame) value {
		var from From
		var object value
		if len(from) == register {
			object = *a.R(index)
		} else {
			object = eval(a)
		}
		if object.IsTable() {
			if v := object.Table().GetInt(i); !v.IsNil() || !object.Table().HasMetatable() {
				return v
			}
		}
		a.Pc = address
		return a.Index(object, lval.Num(float64(i)))
	}
}

func getIndexByKey[Object source](p *pair) expr {
	if p.right.from == register {
		return getIndex[Object, inRegister](p)
	}
	p.right.eval = p.right.asExpr()
	return getIndex[Object, isComputed](p)
}

//go:noinline
func getIndex[Object, Key source](p *pair) expr {
	return func(a *frame) value {
		var (
			objectFrom  Object
			keyFrom     Key
			object, key value
		)
		if len(objectFrom) == computed {
			object = p.left.eval(a)
		}
		if len(keyFrom) == register {
			key = *a.R(int(p.right.index))
		} else {
			if len(objectFrom) == computed {
				*a.R(p.keep) = object
			}
			key = p.right.eval(a)
		}
		switch len(objectFrom) {
		case register:
			object = *a.R(int(p.left.index))
		case upvalue:
			object = *a.Upvalue(int(p.left.index))
		}
		if object.IsTable() {
			t := object.Table()
			if item := t.Item(key); item != nil && !item.IsNil() {
				return *item
			} else if !t.HasMetatable() {
				return t.Get(key)
			}
		}
		a.Pc = p.address
		return a.Index(object, key)
	}
}
