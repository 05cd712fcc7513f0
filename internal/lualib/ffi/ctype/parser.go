package ctype

import (
	"slices"
	"strings"
)

type parser struct {
	lexer
	scope   *Scope
	nesting int
	// namesOnly forbids a tag that nothing has declared. Scripts test for a struct that way.
	namesOnly bool
}

func (p *parser) nest() {
	p.nesting++
	if p.nesting > maxDepth {
		p.failPlainly("chunk has too many syntax levels")
	}
}

func (p *parser) unnest() { p.nesting-- }

// qualities is what the words around a type's name say.
type qualities struct {
	typedef, static, constant, packed bool
	align                             int
	link                              string
}

// quality reads one qualifier, storage class or attribute, if one comes next.
func (p *parser) quality(q *qualities) bool {
	switch p.token.text {
	case "typedef":
		q.typedef = true
	case "static":
		q.static = true
	case "const", "__const", "__const__":
		q.constant = true
	case "extern", "auto", "register", "volatile", "__volatile", "__volatile__", "restrict", "__restrict", "__restrict__",
		"inline", "__inline", "__inline__", "__extension__", "__cdecl", "__stdcall", "__fastcall":
	case "asm", "__asm", "__asm__":
		p.next()
		p.expect("(")
		for p.token.kind == tokenString {
			q.link += strings.Trim(p.next(), `"`)
		}
		p.expect(")")
		return true
	case "__attribute", "__attribute__":
		p.attributes(q)
		return true
	default:
		return false
	}
	p.next()
	return true
}

func (p *parser) qualities(q *qualities) {
	for more := true; more; {
		more = p.quality(q)
	}
}

func (p *parser) attributes(q *qualities) {
	p.next()
	p.expect("(")
	p.expect("(")
	for more := true; more && p.token.kind == tokenName; more = p.accept(",") {
		switch name := strings.Trim(p.next(), "_"); {
		case name == "packed":
			q.packed = true
		case name == "mode", name == "vector_size":
			p.refuse("the attribute " + name + " is not supported")
		case name == "aligned":
			q.align = p.alignment()
		case p.accept("("):
			p.skipBalanced("(", ")")
		}
	}
	p.expect(")")
	p.expect(")")
}

func (p *parser) alignment() int {
	if !p.accept("(") {
		return 16
	}
	n := p.expression()
	if n < 1 || n > 1<<15 || n&(n-1) != 0 {
		p.fail("invalid alignment")
	}
	p.expect(")")
	return int(n)
}

var basicWords = strings.Fields("void bool _Bool char short int long signed __signed __signed__ unsigned float double complex _Complex")

func (p *parser) startsType() bool {
	ahead := *p
	return p.token.kind == tokenType || p.scope.typedefs[p.token.text] != nil || slices.Contains(basicWords, p.token.text) ||
		p.token.text == "struct" || p.token.text == "union" || p.token.text == "enum" || ahead.quality(new(qualities))
}

// specifiers reads the part of a declaration that comes before the declarators.
func (p *parser) specifiers() (t *Type, q qualities) {
	p.nest()
	defer p.unnest()
	var words []string
	for {
		switch text := p.token.text; {
		case p.quality(&q):
		case t == nil && slices.Contains(basicWords, text):
			words = append(words, p.next())
		case t != nil || words != nil:
			if t == nil {
				t = p.basic(words)
			}
			if q.constant {
				t = t.AsConst()
			}
			return t, q
		case text == "struct", text == "union":
			t = p.record()
		case text == "enum":
			t = p.enum()
		case p.token.kind == tokenType:
			t = p.token.given
			p.next()
		case p.scope.typedefs[text] != nil:
			t = p.scope.typedefs[p.next()]
		default:
			p.fail("declaration specifier expected")
		}
	}
}

func (p *parser) basic(words []string) *Type {
	has := func(word string) bool { return slices.Contains(words, word) }
	signed, unsigned := Int, uintType
	switch {
	case has("complex"), has("_Complex"), has("long") && has("double"):
		p.refuse("the type " + strings.Join(words, " ") + " is not supported")
	case has("void"):
		return VoidType
	case has("bool"), has("_Bool"):
		return boolType
	case has("float"):
		return floatType
	case has("double"):
		return Double
	case has("char"):
		signed, unsigned = Char, uchar
	case has("short"):
		signed, unsigned = short, ushort
	case has("long"):
		signed, unsigned = Int64, Uint64
	}
	if has("unsigned") {
		return unsigned
	}
	return signed
}

// typeName reads a type as a cast or a parameter has it.
func (p *parser) typeName() *Type {
	base, q := p.specifiers()
	_, t := p.declarator(base, &q)
	return t
}

// A derivation makes a pointer, array or function from a type.
type derivation func(*Type) *Type

func (p *parser) declarator(t *Type, q *qualities) (string, *Type) {
	name, steps := p.derivations(q)
	for _, derive := range steps {
		t = derive(t)
		if t.depth > maxDepth {
			p.failPlainly("chunk has too many syntax levels")
		}
	}
	return name, t
}

// derivations returns a declarator's name, if it has one, and its steps from the base type outwards.
func (p *parser) derivations(q *qualities) (name string, steps []derivation) {
	p.nest()
	defer p.unnest()
	p.qualities(q)
	for p.accept("*") {
		var own qualities
		p.qualities(&own)
		steps = append(steps, PointerTo)
		if own.constant {
			steps = append(steps, (*Type).AsConst)
		}
	}
	var inner, suffixes []derivation
	switch {
	case p.token.text == "&":
		p.refuse("references are not supported")
	case p.token.kind == tokenName:
		name = p.next()
	case p.token.text == "(" && !p.startsParameters():
		p.next()
		name, inner = p.derivations(q)
		p.expect(")")
	}
	for {
		if p.accept("[") {
			suffixes = append(suffixes, p.array())
		} else if p.accept("(") {
			suffixes = append(suffixes, p.parameters())
		} else if !p.quality(q) {
			slices.Reverse(suffixes)
			return name, slices.Concat(steps, suffixes, inner)
		}
	}
}

func (p *parser) startsParameters() bool {
	ahead := *p
	ahead.next()
	ahead.qualities(new(qualities))
	return ahead.token.text == ")" || ahead.startsType()
}

func (p *parser) array() derivation {
	count, variable := int64(Unknown), p.accept("?")
	if !variable && p.token.text != "]" {
		count = p.expression()
		p.needSize(count)
	}
	p.expect("]")
	return func(elem *Type) *Type {
		p.needSize(int64(elem.Size()))
		t := &Type{Kind: Array, Elem: elem, Const: elem.Const, Count: int(count), Variable: variable, size: Unknown, depth: depthOf(elem) + 1}
		if count != Unknown {
			t.size = t.Count * elem.Size()
			p.needSize(int64(t.size))
		}
		return t
	}
}

func (p *parser) needSize(size int64) {
	if size < 0 || size > MaxSize {
		p.failPlainly("size of C type is unknown or too large")
	}
}

func (p *parser) parameters() derivation {
	var params []*Type
	variadic := false
	for more := p.token.text != ")"; more; more = !variadic && p.accept(",") {
		variadic = p.accept("...")
		if variadic {
			continue
		}
		switch t := p.typeName(); t.Kind {
		case Void:
		case Array:
			params = append(params, PointerTo(t.Elem))
		case Function:
			params = append(params, PointerTo(t))
		default:
			params = append(params, t)
		}
	}
	p.expect(")")
	return func(result *Type) *Type {
		return &Type{Kind: Function, Elem: result, Params: params, Variadic: variadic, size: Unknown, depth: result.depth + 1}
	}
}

// declaration reads up to a semicolon, and returns the link names that it declares.
func (p *parser) declaration() (links []string) {
	if p.accept(";") {
		return nil
	}
	if p.token.text == "#" {
		p.refuse("preprocessor lines are not supported")
	}
	base, shared := p.specifiers()
	for more := p.token.text != ";" && p.token.kind != tokenEnd; more; more = p.accept(",") {
		q := shared
		name, t := p.declarator(base, &q)
		switch {
		case name == "":
			p.fail("identifier expected")
		case q.typedef:
			if q.align != 0 {
				p.refuse("the attribute aligned is not supported on a typedef")
			}
			if p.scope.typedefs[name] == nil {
				p.scope.typedefs[name] = t
			}
		case q.static && t.Kind == Integer:
			p.expect("=")
			p.define(name, Symbol{Type: t, Value: t.Wrap(p.expression())})
		default:
			if q.link == "" {
				q.link = name
			}
			p.define(name, Symbol{Type: t, Link: q.link})
			links = append(links, q.link)
		}
	}
	if p.token.kind != tokenEnd {
		p.expect(";")
	}
	return links
}

func (p *parser) define(name string, symbol Symbol) {
	if _, known := p.scope.symbols[name]; !known {
		p.scope.symbols[name] = symbol
	}
}
