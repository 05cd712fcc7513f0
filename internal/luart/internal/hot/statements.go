package hot

import (
	"slices"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// breakLoop leaves the innermost loop. The signals below it are those of labels.
const breakLoop = lval.FirstJump

// step is a statement, or else an expression whose value goes in a register.
type step struct {
	eval expr
	to   int
	run  stmt
}

// steps is a block.
type steps []step

func (s steps) run(a *frame) signal {
	for i := range s {
		if step := &s[i]; step.eval != nil {
			v := step.eval(a)
			*a.R(step.to) = v
		} else if signal := step.run(a); signal != lval.Proceed {
			return signal
		}
	}
	return lval.Proceed
}

// single returns the block as one statement.
//
//go:noinline
func (s steps) single() stmt {
	if len(s) == 1 && s[0].eval == nil {
		return s[0].run
	}
	if len(s) == 1 {
		eval, to := s[0].eval, s[0].to
		return func(a *frame) signal {
			v := eval(a)
			*a.R(to) = v
			return lval.Proceed
		}
	}
	return inOrder(slices.Clone(s))
}

//go:noinline
func inOrder(s steps) stmt {
	return func(a *frame) signal {
		for i := range s {
			if step := &s[i]; step.eval != nil {
				v := step.eval(a)
				*a.R(step.to) = v
			} else if signal := step.run(a); signal != lval.Proceed {
				return signal
			}
		}
		return lval.Proceed
	}
}

func (c *compiler) add(s stmt) { c.steps = append(c.steps, step{run: s}) }

func (c *compiler) set(register int, e expr) { c.steps = append(c.steps, step{eval: e, to: register}) }

// activate brings locals, whose registers are reserved, into scope.
func (c *compiler) activate(locals ...*syntax.Local) {
	for _, local := range locals {
		c.captured = append(c.captured, local.Captured)
	}
}

func (c *compiler) anyCaptured(from int) bool { return slices.Contains(c.captured[from:], true) }

// closeFrom gives closures their own copy of the locals about to be left.
//
//go:noinline
func (c *compiler) closeFrom(from int) {
	if c.anyCaptured(from) {
		c.add(func(a *frame) signal {
			a.Close(from)
			return lval.Proceed
		})
	}
}

// scope compiles a block that begins with the given locals, whose registers are reserved.
func (c *compiler) scope(body []syntax.Stmt, locals ...*syntax.Local) steps {
	outer, before := c.steps, len(c.captured)
	defer c.leave(before)
	c.enter()
	c.steps = nil
	c.activate(locals...)
	c.statements(body)
	if !endsInReturn(body) {
		c.closeFrom(before)
	}
	block := c.steps
	c.steps, c.captured = outer, c.captured[:before]
	return block
}

func endsInReturn(body []syntax.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	_, ok := body[len(body)-1].(*syntax.Return)
	return ok
}

// statements compiles the whole of a block's body.
func (c *compiler) statements(body []syntax.Stmt) {
	var targets map[signal]int
	for _, s := range body {
		if label, ok := s.(*syntax.Label); ok {
			if targets == nil {
				targets = map[signal]int{}
			}
			targets[c.label(label)] = len(c.steps)
		}
		c.statement(s)
		c.free = len(c.captured)
	}
	if targets != nil {
		c.steps = steps{{run: withLabels(c.steps, targets)}}
	}
}

func (c *compiler) label(l *syntax.Label) signal {
	if c.labels[l] == 0 {
		c.labels[l] = breakLoop - 1 - signal(len(c.labels))
	}
	return c.labels[l]
}

//go:noinline
func withLabels(block steps, targets map[signal]int) stmt {
	type target struct {
		label signal
		rest  steps
	}
	var list []target
	for label, i := range targets {
		list = append(list, target{label, block[i:]})
	}
	return func(a *frame) signal {
		signal := block.run(a)
		for i := 0; signal < breakLoop && i < len(list); i++ {
			if list[i].label == signal {
				signal, i = list[i].rest.run(a), -1
			}
		}
		return signal
	}
}

func (c *compiler) statement(s syntax.Stmt) {
	switch s := s.(type) {
	case *syntax.Declare:
		c.pushExactly(s.Values, len(s.Names))
		c.activate(s.Names...)
	case *syntax.LocalFunction:
		c.set(c.reserve(1), c.expr(s.Function))
		c.activate(s.Name)
	case *syntax.Assign:
		c.assign(s)
	case *syntax.CallStmt:
		c.set(c.free, c.expr(s.Call))
	case *syntax.Do:
		block := c.scope(s.Body)
		c.steps = append(c.steps, block...)
	case *syntax.If:
		c.ifStatement(s)
	case *syntax.While:
		c.whileLoop(s)
	case *syntax.Repeat:
		c.repeatLoop(s)
	case *syntax.For:
		c.forLoop(s)
	case *syntax.Return:
		c.add(c.returnStatement(s))
	case *syntax.Break:
		c.closeFrom(c.loopLocals)
		c.add(jump(breakLoop, 0))
	case *syntax.Goto:
		c.closeFrom(s.Label.Locals)
		c.add(jump(c.label(s.Label), c.at.Polls[s]))
	}
}

// jump ends a block with a signal. One that goes backwards has a checkpoint's address.
//
//go:noinline
func jump(to signal, checkpoint int) stmt {
	return func(a *frame) signal {
		if checkpoint != 0 {
			poll(a, checkpoint)
		}
		return to
	}
}

type clause struct {
	holds test
	body  stmt
}

func (c *compiler) ifStatement(s *syntax.If) {
	clauses := make([]clause, len(s.Clauses))
	for i, source := range s.Clauses {
		clauses[i] = clause{c.test(source.Cond, true), c.scope(source.Body).single()}
	}
	var otherwise stmt
	if len(s.Else) > 0 {
		otherwise = c.scope(s.Else).single()
	}
	c.add(branch(clauses, otherwise))
}

//go:noinline
func branch(clauses []clause, otherwise stmt) stmt {
	holds, body := clauses[0].holds, clauses[0].body
	switch {
	case len(clauses) == 1 && otherwise == nil:
		return func(a *frame) signal {
			if holds(a) {
				return body(a)
			}
			return lval.Proceed
		}
	case len(clauses) == 1:
		return func(a *frame) signal {
			if holds(a) {
				return body(a)
			}
			return otherwise(a)
		}
	}
	return func(a *frame) signal {
		for i := range clauses {
			if clauses[i].holds(a) {
				return clauses[i].body(a)
			}
		}
		if otherwise == nil {
			return lval.Proceed
		}
		return otherwise(a)
	}
}
