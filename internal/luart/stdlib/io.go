package stdlib

import (
	"os"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/tempfile"
)

// Keys of the registry.
const (
	fileType      = "FILE*"
	defaultInput  = "_IO_input"
	defaultOutput = "_IO_output"
)

func (lib library) ioFunctions() []function {
	return []function{
		{"close", fileClose},
		{"flush", func(L *lua.LState) int { return lib.flush(L, defaultHandle(L, defaultOutput)) }},
		{"input", lib.redirect(defaultInput, "r")},
		{"lines", lib.ioLines},
		{"open", lib.ioOpen},
		{"output", lib.redirect(defaultOutput, "w")},
		{"popen", lib.popen},
		{"read", func(L *lua.LState) int { return read(L, fileOf(defaultHandle(L, defaultInput)), 1) }},
		{"tmpfile", ioTmpfile},
		{"type", ioType},
		{"write", func(L *lua.LState) int { return lib.write(L, defaultHandle(L, defaultOutput), 1) }},
	}
}

// openFiles sets up the metatable of handles and the standard streams.
func (lib library) openFiles(L *lua.LState, ioTable *lua.LTable) {
	methods := newModule(L, lib.fileMethods())
	lval.SetString(methods, "__index", methods)
	lval.SetString(L.G.Registry, fileType, methods)
	standard := func(name string, f *os.File) lua.LValue {
		handle := newHandle(L, &file{descriptor: &descriptor{os: f, standard: true, writable: f != os.Stdin}})
		lval.SetString(ioTable, name, handle)
		return handle
	}
	lval.SetString(L.G.Registry, defaultInput, standard("stdin", os.Stdin))
	lval.SetString(L.G.Registry, defaultOutput, standard("stdout", os.Stdout))
	standard("stderr", os.Stderr)
}

func newHandle(L *lua.LState, f *file) lua.LValue {
	handle := fileClass.New(f, lval.GetString(L.G.Registry, fileType))
	handle.Env = L.G.Global
	return handle
}

// fileOf returns the file behind a handle, or nil for any other value.
func fileOf(v lua.LValue) *file {
	f, _ := fileClass.Of(v)
	return f
}

func defaultHandle(L *lua.LState, key string) lua.LValue {
	handle := lval.GetString(L.G.Registry, key)
	if f := fileOf(handle); f == nil || f.closed {
		lval.Error(L, "standard file is closed")
	}
	return handle
}

func (lib library) open(L *lua.LState, name, mode string) (*file, error) {
	lib.hostOf(L).Writes().beforeOpening(name)
	return openFile(name, mode)
}

func (lib library) ioOpen(L *lua.LState) int {
	name := checkCString(L, 1)
	f, err := lib.open(L, name, lval.OptString(L, 2, "r"))
	if err != nil {
		return returnOutcome(L, err, name)
	}
	return lval.Return(L, newHandle(L, f))
}

// mustOpen opens the file that argument 1 names.
func (lib library) mustOpen(L *lua.LState, mode string) *file {
	name := checkCString(L, 1)
	f, err := lib.open(L, name, mode)
	if err != nil {
		text, _ := describe(err, name)
		lval.ArgError(L, 1, text)
	}
	return f
}

// redirect is io.input or io.output.
func (lib library) redirect(key, mode string) lua.LGFunction {
	return func(L *lua.LState) int {
		switch arg := L.Get(1); arg.Type() {
		case lua.LTNil:
		case lua.LTUserData:
			checkFile(L)
			lval.SetString(L.G.Registry, key, arg)
		default:
			lval.SetString(L.G.Registry, key, newHandle(L, lib.mustOpen(L, mode)))
		}
		return lval.Return(L, lval.GetString(L.G.Registry, key))
	}
}

func (lib library) ioLines(L *lua.LState) int {
	if lval.IsNil(L.Get(1)) {
		return returnLines(L, fileOf(defaultHandle(L, defaultInput)), false)
	}
	return returnLines(L, lib.mustOpen(L, "r"), true)
}

func ioTmpfile(L *lua.LState) int {
	f, err := tempfile.Create(os.TempDir())
	if err != nil {
		return returnOutcome(L, err, "")
	}
	return lval.Return(L, newHandle(L, newFile(&descriptor{os: f, writable: true})))
}

func ioType(L *lua.LState) int {
	switch f := fileOf(lval.CheckAny(L, 1)); {
	case f == nil:
		return lval.Return(L, lua.LNil)
	case f.closed:
		return lval.Return(L, lua.LString("closed file"))
	}
	return lval.Return(L, lua.LString("file"))
}
