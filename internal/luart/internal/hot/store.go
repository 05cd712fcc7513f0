package hot

import "gateway/internal/luart/lval"

// fieldStore is an assignment to a global, or to a named field of the value in a register.
type fieldStore struct {
	object, address int
	value           operand
	lval.Setter
}

// indexStore is an assignment to another key of the value in a register. Its
// operands are the key and the value.
type indexStore struct {
	pair
	object int
}

//go:noinline
func setGlobal(s *fieldStore) stmt {
	eval := s.value.asExpr()
	return func(a *frame) signal {
		v := eval(a)
		a.Pc = s.address
		s.Set(a, a.Globals().Value(), v)
		return lval.Proceed
	}
}

func setFieldByValue(s *fieldStore) stmt {
	switch s.value.from {
	case register:
		return setField[inRegister](s)
	case constant:
		return setField[isConstant](s)
	}
	return setField[isComputed](s)
}

//go:noinline
func setField[From source](s *fieldStore) stmt {
	return func(a *frame) signal {
		var from From
		var v value
		switch len(from) {
		case register:
			v = *a.R(int(s.value.index))
		case constant:
			v = s.value.value
		default:
			v = s.value.eval(a)
		}
		object := *a.R(s.object)
		if object.IsTable() && !v.IsNil() {
			if slot := s.Slot(object.Table()); slot != nil && !slot.IsNil() {
				*slot = v
				return lval.Proceed
			}
		}
		a.Pc = s.address
		s.Set(a, object, v)
		return lval.Proceed
	}
}

func setIndexByKey(s *indexStore) stmt {
	if s.left.from == register {
		return setIndexByValue[inRegister](s)
	}
	s.left.eval = s.left.asExpr()
	return setIndexByValue[isComputed](s)
}

func setIndexByValue[Key source](s *indexStore) stmt {
	switch s.right.from {
	case register:
		return setIndex[Key, inRegister](s)
	case constant:
		return setIndex[Key, isConstant](s)
	}
	return setIndex[Key, isComputed](s)
}

//go:noinline
func setIndex[Key, From source](s *indexStore) stmt {
	return func(a *frame) signal {
		var (
			keyFrom Key
			from    From
			key, v  value
		)
		if len(keyFrom) == computed {
			key = s.left.eval(a)
		}
		switch len(from) {
		case register:
			v = *a.R(int(s.right.index))
		case constant:
			v = s.right.value
		default:
			if len(keyFrom) == computed && !key.IsNumber() {
				*a.R(s.keep) = key
			}
			v = s.right.eval(a)
		}
		if len(keyFrom) == register {
			key = *a.R(int(s.left.index))
		}
		object := *a.R(s.object)
		if object.IsTable() && !v.IsNil() {
			t := object.Table()
			if item := t.Item(key); item != nil && !item.IsNil() {
				*item = v
				return lval.Proceed
			} else if !t.HasMetatable() && t.Extend(key, v) {
				return lval.Proceed
			}
		}
		a.Pc = s.address
		a.SetIndex(object, key, v)
		return lval.Proceed
	}
}
