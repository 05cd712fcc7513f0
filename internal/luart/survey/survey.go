// Package survey finds, without running any Lua, what would fail here: modules that do
// not compile, C modules, and C libraries and functions. It follows literal requires, and
// the calls whose function it can tell. It owns no VM and reads files only through a Host.
package survey

import (
	"slices"
	"strconv"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
)

// Script is a handler or a module.
type Script struct {
	// File and Offset turn a line of Source into a place that the user can open.
	File   string
	Offset int
	Source []byte
}

// Origin says what require would find.
type Origin uint8

// The origins.
const (
	Nowhere Origin = iota
	BuiltIn
	LuaFile
	CModule
)

// Host finds a module as require does, given package.path and package.cpath.
// The script has a File for a LuaFile or a CModule, and a Source for a LuaFile.
type Host func(name, path, cpath string) (Origin, Script)

// Foreign knows what the FFI lacks. Each method returns what is wrong, or "".
type Foreign interface {
	// Declare takes the text of an ffi.cdef. probed is whether a pcall is trying it out.
	Declare(text string, probed bool) string
	Symbol(name string, called bool) string
	Load(name string) string
}

// Options describes the VM that the scripts would run in.
type Options struct {
	Host              Host
	Foreign           Foreign
	Path, CPath       string
	System, Processor string
}

// Finding is one thing that cannot work.
type Finding struct {
	// Handler is the index of the handler that leads to it.
	Handler int
	// Message starts with the file and line.
	Message string
	// Fatal says that the handler gets there whenever it runs.
	Fatal bool
}

// reach is how surely code runs, and whether its failure matters.
type reach uint8

const (
	protected reach = iota + 1
	possible
	certain
)

// outcome is what walking a function or a module has shown.
type outcome struct {
	reach  reach
	result value
	// fails says that it raises an error whenever it runs.
	fails bool
}

type module struct {
	Script
	outcome
	tree *syntax.Function
	// broken is the error of a module that does not compile.
	broken string
}

type survey struct {
	Options
	handler  int
	findings []Finding
	globals  value
	packages value
	locals   map[*syntax.Local]value
	modules  map[string]*module
	walked   map[*syntax.Function]*outcome
	// defined has the functions that the current handler has led to, whether or not it calls them.
	defined []value
	depth   int
	// searchUnknown is set once a script may find modules in a way that only running it would show.
	searchUnknown bool
}

// Run surveys the handlers of one VM, which come in the order that they first run.
// One that does not compile is passed over.
func Run(opts Options, handlers []Script) []Finding {
	s := &survey{
		Options: opts, locals: map[*syntax.Local]value{}, modules: map[string]*module{}, walked: map[*syntax.Function]*outcome{},
	}
	s.openLibraries()
	for i, script := range handlers {
		s.handler = i
		s.load(compile(script), certain)
		for len(s.defined) > 0 {
			fn := s.defined[0]
			s.defined = s.defined[1:]
			if s.walked[fn.function] == nil && !fn.module.fails {
				s.call(fn, possible)
			}
		}
	}
	return s.findings
}

func compile(script Script) *module {
	m := &module{Script: script}
	// Only generating code meets every limit of the language.
	if _, err := lower.Compile(script.Source, "@"+script.File); err != nil {
		m.broken = err.Error()
	} else {
		m.tree, _ = syntax.Parse(string(script.Source), "@"+script.File) // A dump has no tree.
	}
	return m
}

// load walks a module again only if it is now surer to be loaded.
func (s *survey) load(m *module, r reach) outcome {
	if m.tree != nil && m.reach < r {
		s.walk(m, m.tree, &m.outcome, r)
	}
	return m.outcome
}

func (s *survey) call(fn value, r reach) outcome {
	// A function that is deeper than this is still walked, as one that may be called.
	const maxDepth = 100
	o := s.walked[fn.function]
	if o == nil {
		o = &outcome{}
	}
	if o.reach < r && s.depth < maxDepth {
		s.walked[fn.function] = o
		s.walk(fn.module, fn.function, o, r)
	}
	return *o
}

// walk sets o.reach first, which ends recursion.
func (s *survey) walk(m *module, fn *syntax.Function, o *outcome, r reach) {
	*o = outcome{reach: r}
	s.depth++
	(&frame{survey: s, module: m, outcome: o}).block(fn.Body)
	s.depth--
}

func (s *survey) report(message string, fatal bool) {
	finding := Finding{s.handler, message, fatal}
	i := slices.IndexFunc(s.findings, func(f Finding) bool { return f.Message == message })
	if i < 0 {
		s.findings = append(s.findings, finding)
	} else if fatal && !s.findings[i].Fatal {
		s.findings[i] = finding
	}
}

// fault notes a problem, if there is one, at a line of the code being walked.
func (f *frame) fault(line int, problem string, fatal bool) {
	if problem == "" {
		return
	}
	f.raises(true)
	if f.reach() != protected {
		f.report(f.module.File+":"+strconv.Itoa(f.module.Offset+line)+": "+problem, fatal && f.reach() == certain)
	}
}

func (f *frame) require(name string, line int) value {
	if _, loaded := f.packages.field("loaded").fields[name]; loaded {
		return value{}
	}
	if loader, preloaded := f.packages.field("preload").fields[name]; preloaded {
		return f.apply(loader, nil, line)
	}
	if name == "ffi" {
		return f.ffi()
	}
	if f.modules[name] == nil && !f.find(name, line) {
		return value{}
	}
	m := f.modules[name]
	if m.broken != "" {
		// No script means to fall back from this, so even under pcall it is worth a warning.
		f.report(m.broken+" (module '"+name+"' does not compile)", f.reach() == certain)
	}
	loaded := f.load(m, f.reach())
	f.raises(loaded.fails || m.broken != "")
	return loaded.result
}

// find reports whether name is a Lua file, which it adds to the modules.
func (f *frame) find(name string, line int) bool {
	path := f.packages.field("path")
	origin, script := f.Host(name, path.text, f.packages.field("cpath").text)
	switch known := path.isLiteral() && !f.searchUnknown; {
	case origin == LuaFile:
		f.modules[name] = compile(script)
	case origin == CModule:
		f.fault(line, "module '"+name+"' is the C module "+script.File+", which cannot be loaded (see docs/libraries.md)", known)
	case origin == Nowhere && known:
		// Libraries name many modules that they seldom need. Even one that is needed may,
		// like a handler's file, be in place by then.
		f.raises(true)
		if f.reach() == certain {
			f.fault(line, "module '"+name+"' not found", false)
		}
	}
	return origin == LuaFile
}
