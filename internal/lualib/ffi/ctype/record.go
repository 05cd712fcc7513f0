package ctype

// maxFields bounds the members of a struct, with those of the nested members that have no name.
const maxFields = 4096

func depthOf(t *Type) int {
	if b := t.body(); b != nil {
		return b.depth
	}
	return t.depth
}

// tagged reads "struct name" or its like, and returns its type, which build makes if the name is new or absent.
func (p *parser) tagged(q *qualities, build func(name string) *Type) *Type {
	keyword := p.next()
	p.qualities(q)
	if p.token.kind != tokenName {
		if p.token.text != "{" {
			p.expect("{")
		}
		return build(keyword + " <anonymous>")
	}
	tag := p.next()
	name := keyword + " " + tag
	if p.scope.tags[name] == nil {
		if p.namesOnly && p.token.text != "{" {
			p.failPlainly("undeclared or implicit tag '" + tag + "'")
		}
		p.scope.tags[name] = build(name)
	}
	if p.token.text == "{" {
		if p.scope.defined[name] {
			p.failPlainly("attempt to redefine '" + tag + "'")
		}
		p.scope.defined[name] = true
	}
	return p.scope.tags[name]
}

func (p *parser) enum() *Type {
	t := p.tagged(new(qualities), func(name string) *Type { return integer(name, 4, false) })
	if !p.accept("{") {
		return t
	}
	for value, more := int64(0), true; more && p.token.text != "}"; value, more = value+1, p.accept(",") {
		if p.token.kind != tokenName {
			p.fail("identifier expected")
		}
		name := p.next()
		if _, known := p.scope.symbols[name]; known {
			p.failPlainly("attempt to redefine '" + name + "'")
		}
		if p.accept("=") {
			value = p.expression()
		}
		p.define(name, Symbol{Type: t, Value: value})
	}
	p.expect("}")
	return t
}

// member is a field that has no offset yet.
type member struct {
	Field
	qualities
}

func (p *parser) record() *Type {
	var q qualities
	union := p.token.text == "union"
	t := p.tagged(&q, func(name string) *Type {
		return &Type{Kind: Struct, Record: &Record{union: union}, name: name, size: Unknown}
	})
	if !p.accept("{") {
		return t
	}
	var members []member
	for !p.accept("}") {
		members = append(members, p.members()...)
	}
	for p.token.text == "__attribute" || p.token.text == "__attribute__" {
		p.attributes(&q)
	}
	b := p.layOut(members, q, union)
	if !t.Record.body.CompareAndSwap(nil, b) && !t.body().equal(b) {
		p.failPlainly("attempt to redefine '" + t.name + "'")
	}
	return t
}

// members reads one declaration in a struct's body.
func (p *parser) members() (members []member) {
	if p.accept(";") {
		return nil
	}
	base, shared := p.specifiers()
	for more := true; more; more = p.accept(",") {
		m := member{qualities: shared}
		m.Name, m.Type = p.declarator(base, &m.qualities)
		if p.token.text == ":" {
			p.refuse("bit fields are not supported")
		}
		if m.Name != "" || m.Type.Kind == Struct {
			members = append(members, m)
		}
	}
	p.expect(";")
	return members
}

func (p *parser) layOut(members []member, q qualities, union bool) *body {
	b := &body{align: max(q.align, 1)}
	for i, m := range members {
		size, align := m.Type.Size(), m.Type.Align()
		if m.Type.Kind == Array && size == Unknown && i == len(members)-1 {
			size = 0
		}
		p.needSize(int64(size))
		if q.packed || m.packed {
			align = 1
		}
		align = max(align, m.align)
		if !union {
			m.Offset = roundUp(b.size, align)
		}
		b.size, b.align, b.depth = max(b.size, m.Offset+size), max(b.align, align), max(b.depth, depthOf(m.Type)+1)
		b.fields = append(b.fields, m.Field)
		b.count += 1 + m.nested()
		if b.depth > maxDepth || b.count > maxFields {
			p.failPlainly("struct has too many fields or levels")
		}
	}
	b.size = roundUp(b.size, b.align)
	p.needSize(int64(b.size))
	return b
}

// nested counts the fields that a member with no name adds to its struct.
func (m member) nested() int {
	if m.Name != "" {
		return 0
	}
	return m.Type.body().count
}

func roundUp(n, align int) int { return (n + align - 1) / align * align }
