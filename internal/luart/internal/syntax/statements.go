package syntax

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case "else", "elseif", "end", "until", tokenEOF:
		return true
	}
	return false
}

// statements parses to the end of a block, in the current scope.
func (p *parser) statements() []Stmt {
	p.nest()
	var body []Stmt
	for !p.atBlockEnd() {
		switch line := p.line; p.token.kind {
		case ";":
			p.next()
		case "::":
			body = p.labels(body)
		case "return":
			body = append(body, beginningAt(line, p.returnStatement()))
			p.nesting--
			return body
		default:
			body = append(body, beginningAt(line, p.statement()))
		}
	}
	p.nesting--
	return body
}

func beginningAt(line int, s Stmt) Stmt {
	s.stmt().start = line
	return s
}

func (p *parser) scopedBlock(isLoop bool, locals []*Local) []Stmt {
	p.openBlock(isLoop)
	p.activate(locals)
	body := p.statements()
	p.closeBlock()
	return body
}

// blockToEnd parses a block and the "end" of the statement that began on line.
func (p *parser) blockToEnd(opening kind, line int, locals []*Local) []Stmt {
	body := p.scopedBlock(opening != "do", locals)
	p.expectClosing("end", opening, line)
	return body
}

func (p *parser) statement() Stmt {
	line := p.line
	switch {
	case p.accept("if"):
		return p.ifStatement(line)
	case p.accept("while"):
		cond := p.expression()
		p.expect("do")
		return &While{Cond: cond, Body: p.blockToEnd("while", line, nil), Line: line}
	case p.accept("do"):
		return &Do{Body: p.blockToEnd("do", line, nil)}
	case p.accept("for"):
		return p.forStatement(line)
	case p.accept("repeat"):
		p.openBlock(true)
		s := &Repeat{Body: p.statements(), Line: line}
		p.expectClosing("until", "repeat", line)
		s.Cond = p.expression()
		p.closeBlock()
		return s
	case p.accept("function"):
		return p.functionStatement(line)
	case p.accept("local"):
		return p.localStatement()
	case p.accept("break"):
		p.addJump(breakLabel, &Goto{Line: p.lastLine})
		return &Break{}
	case p.token.kind == tokenName && p.token.text == "goto" && p.lookahead() == tokenName:
		p.next()
		name := p.expectName()
		jump := &Goto{Line: p.lastLine}
		p.addJump(name, jump)
		return jump
	}
	return p.callOrAssignment()
}

// labels parses a run of labels. Those that end a block are outside the scope
// of its locals, which is what lets "goto continue" pass a declaration.
func (p *parser) labels(body []Stmt) []Stmt {
	var run []*Label
	for p.accept("::") {
		run = append(run, p.addLabel(p.expectName()))
		p.expect("::")
		for p.token.kind == ";" {
			p.next()
		}
	}
	for _, label := range run {
		if p.atBlockEnd() && p.token.kind != "until" {
			label.Locals = p.block().locals
		}
		p.resolveJumps(label)
		body = append(body, label)
	}
	return body
}

func (p *parser) returnStatement() Stmt {
	p.next()
	s := &Return{}
	if !p.atBlockEnd() && p.token.kind != ";" {
		s.Values = p.expressions()
	}
	s.Line = p.lastLine
	p.accept(";")
	return s
}

func (p *parser) ifStatement(line int) Stmt {
	s := &If{}
	for more := true; more; more = p.accept("elseif") {
		keyword := p.lastLine
		cond := p.expression()
		p.expect("then")
		s.Clauses = append(s.Clauses, Clause{Cond: cond, Body: p.scopedBlock(false, nil), Line: keyword})
	}
	if p.accept("else") {
		s.Else = p.scopedBlock(false, nil)
	}
	p.expectClosing("end", "if", line)
	return s
}

func (p *parser) forStatement(line int) Stmt {
	first := p.expectName()
	s := &For{Numeric: p.token.kind == "=", Line: line}
	hidden := [...]string{"(for generator)", "(for state)", "(for control)", first}
	if s.Numeric {
		hidden = [...]string{"(for index)", "(for limit)", "(for step)", first}
	} else if p.token.kind != "," && p.token.kind != "in" {
		p.failHere("'=' or 'in' expected")
	}
	for _, name := range hidden {
		s.Names = p.newLocal(s.Names, name)
	}
	if p.accept("=") {
		start := p.expression()
		p.expect(",")
		s.Values = []Expr{start, p.expression(), &Number{Value: 1}}
		if p.accept(",") {
			s.Values[2] = p.expression()
		}
		p.expect("do")
		s.HeadLine = p.lastLine
	} else {
		for p.accept(",") {
			s.Names = p.newLocal(s.Names, p.expectName())
		}
		p.expect("in")
		s.HeadLine = p.line
		s.Values = p.expressions()
		p.expect("do")
	}
	s.Body = p.blockToEnd("for", line, s.Names)
	return s
}

func (p *parser) functionStatement(line int) Stmt {
	outer := p.height
	p.height = 0
	target, isMethod := p.variable(p.expectName()), false
	for !isMethod && (p.token.kind == "." || p.token.kind == ":") {
		isMethod = p.token.kind == ":"
		target = p.field(target)
		p.lengthen()
	}
	p.height = max(p.height, outer)
	return &Assign{Targets: []Expr{target}, Values: []Expr{p.functionBody(line, isMethod)}, Line: line}
}

func (p *parser) localStatement() Stmt {
	if p.accept("function") {
		name := p.newLocal(nil, p.expectName())
		p.activate(name)
		return &LocalFunction{Name: name[0], Function: p.functionBody(p.line, false)}
	}
	s := &Declare{}
	for more := true; more; more = p.accept(",") {
		// OpenResty's build reserves the word, and libraries try to declare it to
		// learn whether they have the 5.2 extras. Anywhere else it may be a name.
		if p.token.text == "goto" {
			p.failExpected(tokenName)
		}
		s.Names = p.newLocal(s.Names, p.expectName())
	}
	if p.accept("=") {
		s.Values = p.expressions()
	}
	s.Line = p.lastLine
	p.activate(s.Names)
	return s
}

func (p *parser) callOrAssignment() Stmt {
	target := p.suffixed()
	if call, ok := target.(*Call); ok {
		return &CallStmt{Call: call}
	}
	s := &Assign{}
	for {
		switch target.(type) {
		case *Local, *Upvalue, *Global, *Index:
			s.Targets = append(s.Targets, target)
		default:
			p.failHere("syntax error")
		}
		if !p.accept(",") {
			break
		}
		target = p.suffixed()
		if p.nesting+len(s.Targets) >= maxNesting {
			p.failLimit(p.scope, maxNesting, "variable names")
		}
	}
	p.expect("=")
	s.Values = p.expressions()
	s.Line = p.lastLine
	return s
}

func (p *parser) functionBody(line int, isMethod bool) *Function {
	f := &Function{Line: line, IsMethod: isMethod, TextLine: p.line}
	p.openFunction(f)
	p.expect("(")
	start := p.lastEnd
	if isMethod {
		f.Params = p.newLocal(nil, "self")
	}
	for more := p.token.kind != ")"; more; more = !f.IsVararg && p.accept(",") {
		if p.token.kind == tokenName {
			f.Params = p.newLocal(f.Params, p.expectName())
		} else if p.accept("...") {
			f.IsVararg = true
		} else {
			p.failHere("<name> or '...' expected")
		}
	}
	p.expect(")")
	p.activate(f.Params)
	f.Body = p.statements()
	if p.token.kind != "end" {
		p.expectClosing("end", "function", line)
	}
	f.EndLine, f.Text = p.line, p.source[start:p.token.end]
	p.closeFunction()
	p.next()
	return f
}
