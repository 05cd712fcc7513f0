package hot

import (
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// poll is a loop's checkpoint. It also keeps the address current for the watchdog.
func poll(a *frame, address int) {
	a.Pc = address
	if lval.InterruptRequested() {
		a.Poll()
	}
}

// afterLoop returns what a loop ends with, when its body has ended with s.
func afterLoop(s signal) signal {
	if s == breakLoop {
		return lval.Proceed
	}
	return s
}

type loop struct {
	body       stmt
	holds      test
	checkpoint int
	// base is the first register of a for loop, head the address of its own
	// instruction, and names how many variables it declares.
	base, head, names int
}

// openLoop returns what closes it.
func (c *compiler) openLoop() func() {
	outer := c.loopLocals
	c.loopLocals = len(c.captured)
	return func() { c.loopLocals = outer }
}

func (c *compiler) whileLoop(s *syntax.While) {
	defer c.openLoop()()
	c.add(while(&loop{holds: c.test(s.Cond, true), body: c.scope(s.Body).single(), checkpoint: c.at.Polls[s]}))
}

//go:noinline
func while(l *loop) stmt {
	return func(a *frame) signal {
		for {
			a.Pc = l.checkpoint
			if lval.InterruptRequested() {
				a.Poll()
			}
			if !l.holds(a) {
				return lval.Proceed
			}
			if signal := l.body(a); signal != lval.Proceed {
				return afterLoop(signal)
			}
		}
	}
}

func (c *compiler) repeatLoop(s *syntax.Repeat) {
	defer c.openLoop()()
	outer, before := c.steps, len(c.captured)
	defer c.leave(before)
	c.enter()
	c.steps = nil
	c.statements(s.Body)
	l := &loop{body: c.steps.single(), holds: c.test(s.Cond, true), checkpoint: c.at.Polls[s], base: before}
	closes := c.anyCaptured(before)
	c.steps, c.captured = outer, c.captured[:before]
	c.add(repeat(l, closes))
}

//go:noinline
func repeat(l *loop, closes bool) stmt {
	return func(a *frame) signal {
		for done := false; !done; {
			poll(a, l.checkpoint)
			if signal := l.body(a); signal != lval.Proceed {
				return afterLoop(signal)
			}
			done = l.holds(a)
			if closes {
				a.Close(l.base)
			}
		}
		return lval.Proceed
	}
}

func (c *compiler) forLoop(s *syntax.For) {
	defer c.openLoop()()
	l := &loop{base: c.free, names: len(s.Names) - 3, checkpoint: c.at.Polls[s], head: c.at.Heads[s]}
	c.pushExactly(s.Values, 3)
	c.activate(s.Names[:3]...)
	c.reserve(max(l.names, 3)) // for the iterator's call
	c.free = l.base + 3 + l.names
	l.body = c.scope(s.Body, s.Names[3:]...).single()
	c.captured = c.captured[:l.base]
	if s.Numeric {
		c.add(count(l))
	} else {
		c.add(iterate(l))
	}
}

//go:noinline
func count(l *loop) stmt {
	return func(a *frame) signal {
		if !a.R(l.base).IsNumber() || !a.R(l.base+1).IsNumber() || !a.R(l.base+2).IsNumber() {
			a.Pc = l.head
			a.PrepareLoop(l.base)
		}
		limit, step := a.R(l.base+1).Float(), a.R(l.base+2).Float()
		for i := a.R(l.base).Float(); lval.InRange(i, limit, step); i += step {
			*a.R(l.base), *a.R(l.base + 3) = lval.Num(i), lval.Num(i)
			a.Pc = l.checkpoint
			if lval.InterruptRequested() {
				a.Poll()
			}
			if signal := l.body(a); signal != lval.Proceed {
				return afterLoop(signal)
			}
		}
		return lval.Proceed
	}
}

// iterate steps through a table itself if the iterator is that of pairs or ipairs.
//
//go:noinline
func iterate(l *loop) stmt {
	return func(a *frame) signal {
		kind, hint := lval.Ordinary, -1
		if a.R(l.base + 1).IsTable() {
			kind = a.R(l.base).Kind()
		}
		for {
			key, v := *a.R(l.base + 2), lval.Nil
			switch {
			case kind == lval.NextIterator:
				key, v, hint = a.R(l.base+1).Table().Next(key, hint)
			case kind == lval.IndexIterator && key.IsNumber():
				i := lval.ToInt(key.Float()) + 1
				key, v, hint = lval.Num(float64(i)), a.R(l.base+1).Table().GetInt(i), 0
			default:
				hint = -1
			}
			if hint < 0 {
				a.Pc = l.head
				if !a.Iterate(l.base, l.names) {
					return lval.Proceed
				}
			} else if v.IsNil() {
				return lval.Proceed
			} else {
				*a.R(l.base + 2), *a.R(l.base + 3), *a.R(l.base + 4) = key, key, v
				a.Pad(l.base+3, 2, l.names)
			}
			a.Pc = l.checkpoint
			if lval.InterruptRequested() {
				a.Poll()
			}
			if signal := l.body(a); signal != lval.Proceed {
				return afterLoop(signal)
			}
		}
	}
}
