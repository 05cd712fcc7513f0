package hot

import (
	"slices"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// push evaluates e into the next register, and reserves it.
func (c *compiler) push(e syntax.Expr) int {
	c.set(c.free, c.expr(e))
	return c.reserve(1)
}

// pushExactly evaluates a list into the next want registers.
func (c *compiler) pushExactly(values []syntax.Expr, want int) {
	end := c.free + want
	for i, e := range values {
		if i == len(values)-1 && lower.IsMultiple(e) && end-c.free > 1 {
			c.add(adjust(c.multiple(e), c.free, end-c.free))
			c.reserve(end - c.free)
		} else {
			c.push(e)
		}
	}
	for c.free < end {
		c.push(&syntax.Nil{})
	}
	c.free = end
}

//go:noinline
func adjust(rest expr, at, want int) stmt {
	return func(a *frame) signal {
		rest(a)
		a.Pad(at, a.NRet, want)
		return lval.Proceed
	}
}

// local returns e if it is a local, or else a nameless one that is given e's value.
func (c *compiler) local(e syntax.Expr) *syntax.Local {
	if local, ok := syntax.Unwrap(e).(*syntax.Local); ok {
		return local
	}
	return &syntax.Local{Slot: c.push(e)}
}

// place is the target of an assignment, with its table and key evaluated.
type place struct {
	target      syntax.Expr
	object, key syntax.Expr
}

// assign evaluates the targets' tables and keys, then the values, and stores
// from the right, in the same order as the bytecode.
func (c *compiler) assign(s *syntax.Assign) {
	alone := len(s.Targets) == 1 && len(s.Values) == 1
	places := make([]place, len(s.Targets))
	for i, target := range s.Targets {
		places[i].target = target
		switch target := target.(type) {
		case *syntax.Index:
			places[i].object, places[i].key = c.local(target.Object), target.Key
			if _, isConstant := lower.ConstantOf(target.Key); !alone && !isConstant {
				places[i].key = c.local(target.Key)
			}
		case *syntax.Local:
			c.preserve(places[:i], target)
		}
	}
	first := c.free
	if last := len(places) - 1; len(s.Values) == len(places) {
		for _, e := range s.Values[:last] {
			c.push(e)
		}
		c.store(places[last], s.Values[last])
		places = places[:last]
	} else {
		c.pushExactly(s.Values, len(places))
	}
	for i, p := range slices.Backward(places) {
		c.store(p, &syntax.Local{Slot: first + i})
	}
}

// preserve copies a local that is about to change, if places still need it, as
// in "t[i], i = 1, 2".
func (c *compiler) preserve(places []place, changing *syntax.Local) {
	var saved *syntax.Local
	for i := range places {
		for _, part := range [...]*syntax.Expr{&places[i].object, &places[i].key} {
			if local, ok := (*part).(*syntax.Local); ok && local.Slot == changing.Slot {
				if saved == nil {
					saved = &syntax.Local{Slot: c.push(changing)}
				}
				*part = saved
			}
		}
	}
}

func (c *compiler) store(p place, e syntax.Expr) {
	switch target := p.target.(type) {
	case *syntax.Local:
		c.set(target.Slot, c.expr(e))
	case *syntax.Upvalue:
		c.add(setUpvalue(target.Index, c.expr(e)))
	case *syntax.Global:
		setter := lval.Setter{Field: lval.NewField(target.Name)}
		c.add(setGlobal(&fieldStore{Setter: setter, value: c.operand(e), address: c.at.Exprs[target]}))
	default:
		c.add(c.storeIn(p.object.(*syntax.Local).Slot, p.key, e, c.at.Exprs[target]))
	}
}

// storeIn compiles an assignment to a key of the value in a register.
func (c *compiler) storeIn(object int, key, e syntax.Expr, address int) stmt {
	if name, ok := syntax.Unwrap(key).(*syntax.String); ok {
		setter := lval.Setter{Field: lval.NewField(name.Value)}
		return setFieldByValue(&fieldStore{Setter: setter, object: object, value: c.operand(e), address: address})
	}
	free := c.free
	p := c.pair(key, e, address)
	c.free = free
	return setIndexByKey(&indexStore{p, object})
}

//go:noinline
func setUpvalue(i int, eval expr) stmt {
	return func(a *frame) signal {
		v := eval(a)
		*a.Upvalue(i) = v
		return lval.Proceed
	}
}
