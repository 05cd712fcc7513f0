package survey

import "gateway/internal/luart/internal/syntax"

// frame is the walk of one function. Its parameters are unknown, so the outcome holds for every call.
type frame struct {
	*survey
	module  *module
	outcome *outcome
	// inBranch is set under a condition or in a loop, and mayHaveLeft after any return, goto or exit.
	inBranch, mayHaveLeft bool
}

func (f *frame) conditional() bool { return f.inBranch || f.mayHaveLeft }

func (f *frame) reach() reach {
	if f.conditional() {
		return min(f.outcome.reach, possible)
	}
	return f.outcome.reach
}

// raises notes whether the expression being walked has to fail.
func (f *frame) raises(fails bool) { f.outcome.fails = f.outcome.fails || fails && !f.conditional() }

// maybe walks code that, if doubtful, may not run.
func (f *frame) maybe(doubtful bool, walk func()) {
	outer := f.inBranch
	f.inBranch = outer || doubtful
	walk()
	f.inBranch = outer
}

func (f *frame) block(body []syntax.Stmt) {
	for _, statement := range body {
		f.statement(statement)
	}
}

func (f *frame) statement(statement syntax.Stmt) {
	switch s := statement.(type) {
	case *syntax.Declare:
		given := f.list(s.Values)
		for i, name := range s.Names {
			f.locals[name] = given.at(i)
		}
	case *syntax.LocalFunction:
		f.locals[s.Name] = f.eval(s.Function)
	case *syntax.Assign:
		given := f.list(s.Values)
		for i, target := range s.Targets {
			f.assign(target, given.at(i).doubt(f.reach() != certain))
		}
	case *syntax.CallStmt:
		f.eval(s.Call)
	case *syntax.Do:
		f.block(s.Body)
	case *syntax.If:
		f.branches(s.Clauses, s.Else)
	case *syntax.While:
		f.branches([]syntax.Clause{{Cond: s.Cond, Body: s.Body}}, nil)
	case *syntax.Repeat:
		f.maybe(true, func() {
			f.block(s.Body)
			f.eval(s.Cond)
		})
	case *syntax.For:
		f.list(s.Values)
		f.maybe(true, func() { f.block(s.Body) })
	case *syntax.Return:
		f.outcome.result = f.list(s.Values).at(0).doubt(f.conditional())
		f.mayHaveLeft = true
	case *syntax.Goto:
		f.mayHaveLeft = true
	}
}

func (f *frame) branches(clauses []syntax.Clause, otherwise []syntax.Stmt) {
	f.maybe(false, func() {
		for _, clause := range clauses {
			condition := f.eval(clause.Cond)
			if condition.is(falsy) {
				continue
			}
			f.inBranch = f.inBranch || !condition.is(truthy)
			f.block(clause.Body)
			if condition.is(truthy) {
				return
			}
		}
		f.block(otherwise)
	})
}

func declaration(name syntax.Expr) *syntax.Local {
	for {
		upvalue, ok := name.(*syntax.Upvalue)
		if !ok {
			return name.(*syntax.Local)
		}
		name = upvalue.Outer
	}
}

func (f *frame) assign(target syntax.Expr, v value) {
	switch t := target.(type) {
	case *syntax.Global:
		f.globals.fields[t.Name] = v
	case *syntax.Index:
		if object, key := f.eval(t.Object), f.eval(t.Key); object.kind == table && key.isLiteral() {
			object.fields[key.text] = v.doubt(object.doubtful || key.doubtful)
		}
	default:
		f.locals[declaration(target)] = v
	}
}

func (f *frame) list(expressions []syntax.Expr) (all values) {
	for _, e := range expressions {
		all = append(all, f.eval(e))
	}
	return all
}

func (f *frame) eval(expression syntax.Expr) value {
	switch e := expression.(type) {
	case *syntax.String:
		return newText(e.Value)
	case *syntax.Local, *syntax.Upvalue:
		return f.locals[declaration(e)]
	case *syntax.Global:
		return f.globals.field(e.Name)
	case *syntax.Index:
		return f.index(e, false)
	case *syntax.Call:
		return f.evalCall(e)
	case *syntax.Paren:
		return f.eval(e.Inner)
	case *syntax.Unary:
		if operand := f.eval(e.Operand); e.Op == syntax.Not {
			return not(operand)
		}
	case *syntax.Binary:
		return f.binary(e)
	case *syntax.Table:
		fields := map[string]value{}
		for _, field := range e.Fields {
			if key, v := f.eval(field.Key), f.eval(field.Value); key.isLiteral() {
				fields[key.text] = v.doubt(key.doubtful)
			}
		}
		return newTable(fields)
	case *syntax.Function:
		fn := value{kind: function, function: e, module: f.module}
		f.defined = append(f.defined, fn)
		return fn
	}
	return value{}
}

func (f *frame) index(e *syntax.Index, called bool) value {
	object, key := f.eval(e.Object), f.eval(e.Key)
	switch {
	case !key.isLiteral():
		return value{}
	case object.kind == namespace:
		f.maybe(object.doubtful || key.doubtful, func() { f.fault(e.Line, f.Foreign.Symbol(key.text, called), true) })
	case (key.text == "loaders" || key.text == "searchers") && object.field("preload").kind == table:
		f.searchUnknown = true
	}
	return object.field(key.text).doubt(key.doubtful)
}

func (f *frame) binary(e *syntax.Binary) (right value) {
	left := f.eval(e.Left)
	if e.Op == syntax.And || e.Op == syntax.Or {
		if e.Op == syntax.And && left.is(falsy) || e.Op == syntax.Or && left.is(truthy) {
			return left
		}
		doubtful := !left.is(truthy) && !left.is(falsy)
		f.maybe(doubtful, func() { right = f.eval(e.Right) })
		if doubtful && e.Op == syntax.Or && left.kind != unknown {
			return left.doubt(true)
		}
		return right.doubt(doubtful)
	}
	right = f.eval(e.Right)
	switch e.Op {
	case syntax.Concat:
		return concat(left, right)
	case syntax.Equal:
		return equal(left, right)
	case syntax.NotEqual:
		return not(equal(left, right))
	}
	return value{}
}

func (f *frame) evalCall(e *syntax.Call) value {
	var callee value
	if index, ok := e.Callee.(*syntax.Index); ok {
		callee = f.index(index, e.Method == "")
	} else {
		callee = f.eval(e.Callee)
	}
	if e.Method != "" {
		callee = callee.field(e.Method)
	}
	return f.apply(callee, f.list(e.Args), e.Line)
}

func (f *frame) apply(callee value, args values, line int) (result value) {
	f.maybe(callee.doubtful, func() {
		switch callee.kind {
		case builtin:
			result = callee.builtin(f, args, line)
		case function:
			called := f.call(callee, f.reach())
			f.raises(called.fails)
			result = called.result
		}
	})
	return result.doubt(callee.doubtful)
}
