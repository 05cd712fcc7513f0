package survey

// openLibraries makes the globals that decide what is loaded, and whether the next line runs.
func (s *survey) openLibraries() {
	first := newBuiltin(func(_ *frame, args values, _ int) value { return args.at(0) })
	leave := newBuiltin(func(f *frame, _ values, _ int) value {
		f.mayHaveLeft = true
		return value{}
	})
	s.packages = newTable(map[string]value{
		"path": newText(s.Path), "cpath": newText(s.CPath),
		"loaded": newTable(map[string]value{}), "preload": newTable(map[string]value{}),
	})
	s.globals = newTable(map[string]value{
		"require": newBuiltin(callRequire), "package": s.packages, "assert": first, "setmetatable": first,
		"pcall":  newBuiltin(func(f *frame, args values, line int) value { return f.protect(args, 1, line) }),
		"xpcall": newBuiltin(func(f *frame, args values, line int) value { return f.protect(args, 2, line) }),
		"ngx":    newTable(map[string]value{"exit": leave, "exec": leave, "redirect": leave}),
		"os":     newTable(map[string]value{"exit": leave}),
		"jit":    s.platform(), "_VERSION": {kind: platform, text: "Lua 5.1"},
	})
	s.globals.fields["_G"] = s.globals
}

func (s *survey) platform() value {
	return newTable(map[string]value{"os": {kind: platform, text: s.System}, "arch": {kind: platform, text: s.Processor}})
}

func callRequire(f *frame, args values, line int) (module value) {
	if name := args.at(0); name.isLiteral() {
		f.maybe(name.doubtful, func() { module = f.require(name.text, line).doubt(name.doubtful) })
	}
	return module
}

// protect is pcall or xpcall, whose arguments for the function start at args[rest].
func (f *frame) protect(args values, rest, line int) value {
	inner := &frame{survey: f.survey, module: f.module, outcome: &outcome{reach: protected}}
	fn, given := args.at(0), args[min(rest, len(args)):]
	inner.apply(fn, given, line)
	// The FFI hides from pcall(require, "ffi").
	if inner.outcome.fails || fn.is(builtin) && given.at(0).is(text) && given.at(0).text == "ffi" {
		return newTruth(false)
	}
	return value{}
}

func (s *survey) ffi() value {
	module := s.platform()
	module.fields["C"] = value{kind: namespace}
	module.fields["cdef"] = newBuiltin(func(f *frame, args values, line int) value {
		f.fault(line, f.Foreign.Declare(args.at(0).text, f.reach() == protected), args.at(0).is(text))
		return value{}
	})
	module.fields["load"] = newBuiltin(func(f *frame, args values, line int) value {
		name := args.at(0)
		if !name.isLiteral() {
			// It might be the C library, so no more than a warning.
			f.maybe(true, func() { f.fault(line, "ffi.load can load no library but C's own (see docs/ffi.md)", false) })
			return value{}
		}
		problem := f.Foreign.Load(name.text)
		f.maybe(name.doubtful, func() { f.fault(line, problem, true) })
		if problem != "" {
			return value{}
		}
		return value{kind: namespace}
	})
	return module
}
