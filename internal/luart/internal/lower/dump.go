package lower

import (
	"errors"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// A dump is the function's source, not its bytecode, so that loading a damaged
// one is as safe as loading any text, and every release can load it:
//
//	dumpHeader, the quoted chunk name, 'c' and a chunk
//	dumpHeader, the quoted chunk name, 'f' and a chunk whose only function it is
const dumpHeader = "\x1bGW1"

// origin is a function's last constant, which no instruction uses.
type origin struct {
	text     string
	line     int
	isMethod bool
}

func (*origin) String() string       { return "origin" }
func (*origin) Type() lua.LValueType { return lua.LTUserData }

func originOf(f *syntax.Function) *origin { return &origin{f.Text, f.TextLine, f.IsMethod} }

// IsDump reports whether source is binary, for load's mode argument.
func IsDump(source []byte) bool { return len(source) > 0 && source[0] == dumpHeader[0] }

// Dump serialises a Lua function for string.dump. Its upvalues load as nil.
func Dump(fn *lua.LFunction) ([]byte, error) {
	if fn.IsG {
		return nil, errors.New("unable to dump given function")
	}
	form := "f"
	source, isChunk := sourceOf(fn.Proto, true)
	if isChunk {
		form = "c"
	}
	return []byte(dumpHeader + strconv.Quote(fn.Proto.SourceName) + form + source), nil
}

// sourceOf returns a chunk's text, or for a function that of a chunk which ends by defining it.
func sourceOf(p *lua.FunctionProto, keepLines bool) (source string, isChunk bool) {
	from := p.Constants[len(p.Constants)-1].(*origin)
	if p.LineDefined == 0 {
		return from.text, true
	}
	var locals string
	if len(p.DbgUpvalues) > 0 {
		locals = "local " + strings.Join(p.DbgUpvalues, ",")
	}
	name := " function f"
	if from.isMethod {
		name += ":f"
	}
	if keepLines {
		name = strings.Repeat("\n", p.LineDefined-1) + name + strings.Repeat("\n", from.line-p.LineDefined)
	}
	return locals + name + "(" + from.text, false
}

func undump(dump, chunkName string) (*Chunk, error) {
	if IsDump([]byte(chunkName)) {
		chunkName = "=(binary)"
	}
	rest, ours := strings.CutPrefix(dump, dumpHeader)
	if !ours {
		return nil, errors.New(lval.ChunkID(chunkName) +
			": cannot load incompatible bytecode: use the Lua source it was compiled from (see docs/lua.md)")
	}
	malformed := errors.New(lval.ChunkID(chunkName) + ": cannot load malformed bytecode")
	quoted, err := strconv.QuotedPrefix(rest)
	if err != nil || len(rest) == len(quoted) {
		return nil, malformed
	}
	name, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
	chunk, err := compile(rest[len(quoted)+1:], name)
	switch form := rest[len(quoted)]; {
	case err == nil && form == 'c':
		return chunk, nil
	case err == nil && form == 'f' && len(chunk.Inner) == 1:
		return chunk.Inner[0], nil
	}
	return nil, malformed
}
