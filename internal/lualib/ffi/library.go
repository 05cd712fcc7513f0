package ffi

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// cFunction is a function of ffi.C. The script's declaration decides how arguments
// and the result are converted, as it would for machine code.
type cFunction struct {
	arity int
	call  func(v *vm, args []word) word
}

var library = func() map[string]cFunction {
	all := memoryFunctions()
	for _, more := range []map[string]cFunction{stringFunctions(), nginxFunctions(), networkFunctions(), systemFunctions()} {
		maps.Copy(all, more)
	}
	return all
}()

func intResult(n int) word { return word{bits: uint64(n)} }

func (w word) int() int { return int(w.bits) }

// failWith sets errno and returns -1.
func (v *vm) failWith(errno syscall.Errno) word {
	v.errno = int(errno)
	return intResult(-1)
}

func missing(link string) string { return "the C function " + link + " is not available" + seeDocs }

// cdef refuses a missing function only where the caller is ready for that, and may
// have a fallback. Elsewhere the function may never be called.
func (v *vm) cdef() int {
	links, err := v.scope.Declare(lval.CheckString(v.L, 1), v.params()...)
	if err != nil {
		return lval.Error(v.L, err.Error())
	}
	for _, link := range links {
		if library[link].call == nil && luart.IsProbing(v.L) {
			return lval.Error(v.L, missing(link))
		}
	}
	return 0
}

// isLibC reports whether ffi.load's name is one of the files that the C library comes in.
func isLibC(name string) bool {
	name, _, _ = strings.Cut(strings.TrimPrefix(path.Base(name), "lib"), ".")
	return slices.Contains([]string{"c", "rt", "pthread"}, name)
}

func unloadable(name string) string {
	return "ffi.load cannot load the C library '" + name + "'" + seeDocs
}

func (v *vm) loadLibrary() int {
	if name := lval.CheckString(v.L, 1); !isLibC(name) {
		return lval.Error(v.L, unloadable(name))
	}
	return v.result(v.namespace)
}

// symbol is the __index of ffi.C.
func (v *vm) symbol() int {
	name := lval.CheckString(v.L, 2)
	symbol, declared := v.scope.Symbol(name)
	function := library[symbol.Link]
	var value lua.LValue
	switch {
	case !declared:
		v.fail("missing declaration for symbol '%s'", name)
	case symbol.Link == "":
		value = lval.Int(int(symbol.Value))
	case function.call == nil || symbol.Type.Kind != ctype.Function:
		v.fail("undefined symbol: %s: %s", symbol.Link, missing(symbol.Link))
	case !function.fits(symbol.Type):
		v.fail("the declaration of '%s' does not fit the C function", name)
	default:
		value = v.L.NewClosure(bind(func(v *vm) int { return function.invoke(v, symbol.Type) }), v.L.Get(lua.UpvalueIndex(1)))
	}
	if name == "free" {
		v.freeFunction = value
	}
	lval.SetString(v.namespace, name, value)
	return v.result(value)
}

func (f cFunction) fits(t *ctype.Type) bool {
	isWord := func(t *ctype.Type) bool { return t.Kind == ctype.Integer || t.Kind == ctype.Pointer }
	// struct in_addr, which is passed by value, is the only struct that a function takes.
	for _, param := range t.Params {
		if !isWord(param) && (param.Kind != ctype.Struct || param.Size() != 4) {
			return false
		}
	}
	return len(t.Params) >= f.arity && (isWord(t.Elem) || t.Elem.Kind == ctype.Void || t.Elem.Kind == ctype.Bool)
}

func (f cFunction) invoke(v *vm, t *ctype.Type) int {
	if given := v.L.GetTop(); given < len(t.Params) || given > len(t.Params) && !t.Variadic {
		v.fail("wrong number of arguments for function call")
	}
	args := make([]word, len(t.Params))
	for i, param := range t.Params {
		if param.Kind == ctype.Struct {
			args[i].bits = v.loadBits(v.pointer(i+1, param.AsConst()), param.Size())
		} else {
			args[i] = v.argument(i+1, param)
		}
	}
	result := f.call(v, args)
	if t.Elem.Kind == ctype.Void {
		return 0
	}
	return v.result(v.toLua(t.Elem, result))
}

// Survey tells, without running a script, which of its uses of the FFI cannot work.
// It implements survey.Foreign.
type Survey struct{ scope *ctype.Scope }

// NewSurvey returns a survey that has seen no declarations.
func NewSurvey() *Survey { return &Survey{newScope()} }

// Declare returns what is wrong with ffi.cdef(text), or "". Other errors say nothing,
// since the text may build on declarations that only running the script would show.
func (s *Survey) Declare(text string, probed bool) string {
	links, err := s.scope.Declare(text)
	if _, lacking := errors.AsType[ctype.Unsupported](err); lacking {
		return "ffi.cdef: " + err.Error() + seeDocs
	}
	for _, link := range links {
		if probed && library[link].call == nil {
			return missing(link)
		}
	}
	return ""
}

// Symbol returns what is wrong with reading or calling ffi.C[name], or "".
func (s *Survey) Symbol(name string, called bool) string {
	symbol, declared := s.scope.Symbol(name)
	if !declared && called {
		symbol.Link = name
	}
	if symbol.Link == "" || library[symbol.Link].call != nil {
		return ""
	}
	return missing(symbol.Link)
}

// Load returns what is wrong with ffi.load(name), or "".
func (*Survey) Load(name string) string {
	if isLibC(name) {
		return ""
	}
	return unloadable(name)
}
