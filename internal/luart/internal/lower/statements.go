package lower

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
)

func (g *generator) statements(body []syntax.Stmt) {
	for _, s := range body {
		first := g.pc()
		g.statement(s)
		switch s.(type) {
		case *syntax.Do, *syntax.If: // These begin with another statement, or with a clause.
		default:
			g.noteStart(first, syntax.StartOf(s))
		}
		g.free = len(g.locals)
	}
}

// block emits body in a scope of its own, which begins with the given locals.
func (g *generator) block(body []syntax.Stmt, locals ...*syntax.Local) {
	outer := len(g.locals)
	g.reserve(len(locals))
	g.activate(locals...)
	g.statements(body)
	g.closeFrom(outer)
	g.deactivate(outer)
}

func (g *generator) statement(s syntax.Stmt) {
	switch s := s.(type) {
	case *syntax.Declare:
		g.line = s.Line
		g.pushExactly(s.Values, len(s.Names))
		g.activate(s.Names...)
	case *syntax.LocalFunction:
		g.closure(s.Function, g.reserve(1))
		g.activate(s.Name)
	case *syntax.Assign:
		g.assign(s)
	case *syntax.CallStmt:
		g.call(s.Call, lua.OP_CALL, 0)
	case *syntax.Do:
		g.block(s.Body)
	case *syntax.If:
		g.ifStatement(s)
	case *syntax.While:
		g.whileLoop(s)
	case *syntax.Repeat:
		g.repeatLoop(s)
	case *syntax.For:
		g.forLoop(s)
	case *syntax.Return:
		g.returnStatement(s)
	case *syntax.Break:
		g.closeFrom(g.loop.locals)
		g.loop.exits = append(g.loop.exits, g.jump())
	case *syntax.Goto:
		g.gotoStatement(s)
	case *syntax.Label:
		label := g.label(s)
		label.pc = g.pc()
		g.land(label.waiting...)
	}
}

func (g *generator) ifStatement(s *syntax.If) {
	var done []int
	for i, clause := range s.Clauses {
		first := g.pc()
		otherwise := g.jumpIf(clause.Cond, false)
		g.noteStart(first, clause.Line)
		g.block(clause.Body)
		if i < len(s.Clauses)-1 || len(s.Else) > 0 {
			done = append(done, g.jump())
		}
		g.land(otherwise...)
	}
	g.block(s.Else)
	g.land(done...)
}

func (g *generator) returnStatement(s *syntax.Return) {
	first, count := g.free, 2
	g.line = s.Line
	if len(s.Values) != 1 {
		count = g.span(first, g.pushAll(s.Values))
	} else if call, ok := s.Values[0].(*syntax.Call); ok {
		g.call(call, lua.OP_TAILCALL, allValues)
		return
	} else if IsMultiple(s.Values[0]) {
		count = g.span(first, g.pushAll(s.Values))
	} else {
		first = g.register(s.Values[0])
	}
	g.line = s.Line
	g.emit(lua.OP_RETURN, first, count, 0)
}

// place is the target of an assignment, with its table and key evaluated.
type place struct {
	target      syntax.Expr
	object, key int
}

// assign evaluates the targets' tables and keys, then the values, and stores
// from the right, as LuaJIT does.
func (g *generator) assign(s *syntax.Assign) {
	places := make([]place, len(s.Targets))
	for i, target := range s.Targets {
		places[i] = place{target, noRegister, noRegister}
		switch target := target.(type) {
		case *syntax.Index:
			places[i].object = g.register(target.Object)
			places[i].key = g.operand(target.Key)
		case *syntax.Local:
			g.preserve(places[:i], target.Slot)
		}
	}
	first, values := g.free, s.Values
	if last := len(places) - 1; len(values) == len(places) {
		for _, e := range values[:last] {
			g.push(e)
		}
		g.storeValue(places[last], values[last], s.Line)
		places = places[:last]
	} else {
		g.pushExactly(values, len(places))
	}
	g.line = s.Line
	for i, p := range slices.Backward(places) {
		g.store(p, first+i)
	}
}

// preserve copies a local that is about to change, if places still need it, as
// in "t[i], i = 1, 2".
func (g *generator) preserve(places []place, slot int) {
	saved := noRegister
	for i := range places {
		for _, operand := range [...]*int{&places[i].object, &places[i].key} {
			if *operand == slot {
				if saved == noRegister {
					saved = g.reserve(1)
					g.move(saved, slot)
				}
				*operand = saved
			}
		}
	}
}

func (g *generator) storeValue(p place, e syntax.Expr, line int) {
	var from int
	switch target := p.target.(type) {
	case *syntax.Local:
		g.value(e, target.Slot)
		return
	case *syntax.Index:
		from = g.operand(e)
	default:
		from = g.register(e)
	}
	g.line = line
	g.store(p, from)
}

func (g *generator) store(p place, from int) {
	switch target := p.target.(type) {
	case *syntax.Local:
		g.move(target.Slot, from)
	case *syntax.Upvalue:
		g.emit(lua.OP_SETUPVAL, from, target.Index, 0)
	case *syntax.Global:
		g.emitFor(target, vmview.ABx(lua.OP_SETGLOBAL, from, g.constant(lua.LString(target.Name))))
	default:
		g.emitFor(target, vmview.ABC(lua.OP_SETTABLE, p.object, p.key, from))
	}
}
