package luart

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/cold"
	"gateway/internal/luart/internal/lower"
)

// LineHook is called before a statement, with the line of its file on which it begins.
// It runs as a binding that the statement had called. Workers call it at the same time.
type LineHook = cold.LineHook

// A Tracer is asked each time that a VM loads code from a file, which for inline code is the
// configuration's. lines, which is slow, lists those that the hook can be given. With a nil
// hook the code runs as usual.
type Tracer func(path string, lines func() []int) LineHook

// Trace sets the tracer. Code that is loaded already is not traced.
func (rt *Runtime) Trace(tracer Tracer) { rt.tracer = tracer }

// origin is where code is written: in which file, and below how many of its lines.
type origin struct {
	path  string
	above int
}

// WrittenAt tells tracers where inline code begins, and returns c.
func (c *Chunk) WrittenAt(path string, line int) *Chunk {
	c.origin = origin{path, line - 1}
	return c
}

// resolve has no path for bundled modules and for strings.
func (o origin) resolve(code *lower.Chunk) origin {
	name := code.Proto.SourceName
	if path, isFile := strings.CutPrefix(name, "@"); isFile && !strings.HasPrefix(name, bundledPrefix) {
		o.path = path
	}
	if o.path != "" {
		o.path = absolute(o.path)
	}
	return o
}

func (o origin) lines(code *lower.Chunk) []int {
	lines := code.Lines()
	for i := range lines {
		lines[i] += o.above
	}
	return lines
}

func (rt *Runtime) lineHook(from origin, code *lower.Chunk) LineHook {
	if rt.tracer == nil {
		return nil
	}
	at := from.resolve(code)
	if at.path == "" {
		return nil
	}
	rt.origins.Store(code.Proto.SourceName, at)
	hook := rt.tracer(at.path, func() []int { return at.lines(code) })
	if hook == nil || at.above == 0 {
		return hook
	}
	return func(L *lua.LState, line int) { hook(L, at.above+line) }
}

// Lines is what a Tracer would be told of c. The path is "" if c does not compile.
func (c *Chunk) Lines() (path string, lines []int) {
	code, err := c.load(codeSource{})
	if err != nil {
		return "", nil
	}
	at := c.origin.resolve(code)
	return at.path, at.lines(code)
}
