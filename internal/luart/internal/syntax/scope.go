package syntax

import (
	"fmt"
	"slices"
)

type functionScope struct {
	outer    *functionScope
	function *Function
	locals   []*Local
	blocks   []blockScope
}

type blockScope struct {
	// locals is how many were in scope when the block began.
	locals int
	isLoop bool
	labels map[string]*Label
	// pending are the jumps from inside the block that have no target yet.
	pending map[string][]pendingJump
}

// breakLabel files a break among the gotos, under a name no label can have.
const breakLabel = "break"

type pendingJump struct {
	jump *Goto
	// locals is how many are in scope at the jump, as seen from this block.
	locals int
}

func (p *parser) block() *blockScope { return &p.scope.blocks[len(p.scope.blocks)-1] }

func (p *parser) openFunction(f *Function) {
	p.scope = &functionScope{outer: p.scope, function: f}
	p.openBlock(false)
}

func (p *parser) closeFunction() {
	var first *Goto
	var target string
	for name, jumps := range p.block().pending {
		if jump := jumps[0].jump; first == nil || jump.Line < first.Line || jump.Line == first.Line && name < target {
			first, target = jump, name
		}
	}
	if target == breakLabel {
		p.failAt(first.Line, "no loop to break")
	} else if first != nil {
		p.failAt(first.Line, "undefined label '"+target+"'")
	}
	p.scope = p.scope.outer
}

func (p *parser) openBlock(isLoop bool) {
	p.scope.blocks = append(p.scope.blocks, blockScope{locals: len(p.scope.locals), isLoop: isLoop})
}

func (p *parser) closeBlock() {
	s, inner := p.scope, *p.block()
	s.blocks, s.locals = s.blocks[:len(s.blocks)-1], s.locals[:inner.locals]
	for name, jumps := range inner.pending {
		if name != breakLabel || !inner.isLoop {
			for _, pending := range jumps {
				p.addJump(name, pending.jump)
			}
		}
	}
}

// addJump aims a jump at an earlier label of this block, or leaves it pending.
func (p *parser) addJump(name string, jump *Goto) {
	b := p.block()
	jump.Label = b.labels[name]
	if jump.Label != nil {
		return
	}
	if b.pending == nil {
		b.pending = map[string][]pendingJump{}
	}
	b.pending[name] = append(b.pending[name], pendingJump{jump, len(p.scope.locals)})
}

func (p *parser) addLabel(name string) *Label {
	b := p.block()
	if b.labels[name] != nil {
		p.fail("duplicate label '" + name + "'")
	}
	if b.labels == nil {
		b.labels = map[string]*Label{}
	}
	b.labels[name] = &Label{Name: name, Locals: len(p.scope.locals)}
	return b.labels[name]
}

// resolveJumps aims the block's pending jumps at a new label.
func (p *parser) resolveJumps(label *Label) {
	b := p.block()
	for _, pending := range b.pending[label.Name] {
		if pending.locals < label.Locals {
			p.failAt(pending.jump.Line, fmt.Sprintf("<goto %s> jumps into the scope of local '%s'",
				label.Name, p.scope.locals[pending.locals].Name))
		}
		pending.jump.Label = label
	}
	delete(b.pending, label.Name)
}

// newLocal appends a variable to those that a statement is about to declare.
func (p *parser) newLocal(declared []*Local, name string) []*Local {
	slot := len(p.scope.locals) + len(declared)
	if slot >= maxLocals {
		p.failLimit(p.scope, maxLocals, "local variables")
	}
	return append(declared, &Local{Name: name, Slot: slot})
}

func (p *parser) activate(locals []*Local) { p.scope.locals = append(p.scope.locals, locals...) }

func (p *parser) failLimit(s *functionScope, limit int, what string) {
	owner := "main function"
	if s.outer != nil {
		owner = fmt.Sprintf("function at line %d", s.function.Line)
	}
	p.fail(fmt.Sprintf("%s has more than %d %s", owner, limit, what))
}

// variable resolves a name in the current function.
func (p *parser) variable(name string) Expr {
	if found := p.lookUp(p.scope, name); found != nil {
		return found
	}
	return &Global{Name: name, Line: p.lastLine}
}

func (p *parser) lookUp(s *functionScope, name string) Expr {
	if s == nil {
		return nil
	}
	for _, local := range slices.Backward(s.locals) {
		if local.Name == name {
			return local
		}
	}
	// The enclosing scopes stand still while this function is parsed, so a name
	// means one upvalue throughout.
	f := s.function
	for _, upvalue := range f.Upvalues {
		if upvalue.Name == name {
			return upvalue
		}
	}
	outer := p.lookUp(s.outer, name)
	if outer == nil {
		return nil
	}
	if local, ok := outer.(*Local); ok {
		local.Captured = true
	}
	if len(f.Upvalues) >= maxUpvalues {
		p.failLimit(s, maxUpvalues, "upvalues")
	}
	upvalue := &Upvalue{Name: name, Index: len(f.Upvalues), Outer: outer}
	f.Upvalues = append(f.Upvalues, upvalue)
	return upvalue
}
