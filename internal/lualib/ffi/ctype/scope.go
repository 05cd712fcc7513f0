package ctype

import "maps"

// Symbol is a declared function, variable or constant.
type Symbol struct {
	Type *Type
	// Link is the name of a function or variable in its library, which asm("name") can change.
	// It is empty for a constant.
	Link  string
	Value int64
}

// Scope holds one VM's declarations.
type Scope struct {
	typedefs map[string]*Type
	tags     map[string]*Type
	// defined has the tags whose body this scope has seen.
	defined map[string]bool
	symbols map[string]Symbol
}

// NewScope returns a scope with the types that LuaJIT knows without a declaration.
func NewScope() *Scope {
	return &Scope{
		typedefs: map[string]*Type{
			"int8_t": Char, "int16_t": short, "int32_t": Int, "int64_t": Int64,
			"uint8_t": uchar, "uint16_t": ushort, "uint32_t": uintType, "uint64_t": Uint64,
			"intptr_t": Int64, "ptrdiff_t": Int64, "ssize_t": Int64, "uintptr_t": Uint64, "size_t": Uint64,
			"wchar_t": Int, "va_list": PointerTo(VoidType),
		},
		tags: map[string]*Type{}, defined: map[string]bool{}, symbols: map[string]Symbol{},
	}
}

// Clone returns a scope that goes on from s by itself.
func (s *Scope) Clone() *Scope {
	return &Scope{maps.Clone(s.typedefs), maps.Clone(s.tags), maps.Clone(s.defined), maps.Clone(s.symbols)}
}

// Symbol looks up a function, variable or constant.
func (s *Scope) Symbol(name string) (Symbol, bool) {
	symbol, ok := s.symbols[name]
	return symbol, ok
}

// Param is what stands for one $ in a declaration: a type, or else a name or a number.
type Param struct {
	Type *Type
	Text string
}

// Declare is ffi.cdef. It returns the link names of the functions and variables in text.
// What comes before an error stays declared. As in LuaJIT, a name keeps its first meaning.
func (s *Scope) Declare(text string, params ...Param) (links []string, err error) {
	err = s.parse(text, params, func(p *parser) {
		for p.token.kind != tokenEnd {
			links = append(links, p.declaration()...)
		}
	})
	return links, err
}

// Parse reads the name of one type, such as "uint8_t[?]".
func (s *Scope) Parse(text string, params ...Param) (t *Type, err error) {
	err = s.parse(text, params, func(p *parser) {
		p.namesOnly = true
		t = p.typeName()
		if p.token.kind != tokenEnd {
			p.fail("'<eof>' expected")
		}
	})
	return t, err
}

func (s *Scope) parse(text string, params []Param, read func(*parser)) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case syntaxError:
			err = r
		case Unsupported:
			err = r
		default:
			panic(r)
		}
	}()
	p := &parser{scope: s, lexer: lexer{source: text, params: params, line: 1}}
	p.next()
	read(p)
	return nil
}
