package luart

import (
	"io/fs"
	"strings"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/survey"
)

// Script returns the chunk's code for Survey. Inline code starts on the given line of file.
// A file that cannot be read is empty, and is Compile's to report.
func (c *Chunk) Script(file string, line int) survey.Script {
	if c.path == "" {
		return survey.Script{File: file, Offset: line - 1, Source: []byte(c.source)}
	}
	source, _ := readScript(c.path)
	return survey.Script{File: c.path, Source: source}
}

// Survey finds what the handlers would need and not get. It runs none of their code.
func (rt *Runtime) Survey(handlers []survey.Script, foreign survey.Foreign) []survey.Finding {
	w := rt.NewWorker(-1, 0)
	defer w.Close()
	return survey.Run(survey.Options{
		Host: w.locate, Foreign: foreign, System: SystemName, Processor: ProcessorName,
		Path: expandPath(rt.opts.Path, "LUA_PATH", DefaultPath), CPath: expandPath(rt.opts.CPath, "LUA_CPATH", DefaultCPath),
	}, handlers)
}

// locate follows package.loaders, in their order.
func (w *Worker) locate(name, path, cpath string) (survey.Origin, survey.Script) {
	rt := w.rt
	module, listed := rt.modules[name]
	in := func(table string) bool { return !lval.IsNil(lval.GetString(registryTable(w.main, table), name)) }
	if listed && !module.Last || in("_LOADED") || in("_PRELOAD") {
		return survey.BuiltIn, survey.Script{}
	}
	file, templates := strings.ReplaceAll(name, ".", "/"), strings.Split(path, ";")
	if own, _ := searchPath(file, explicitTemplates(templates)); own == "" && !listed && rt.opts.Bundled != nil {
		if _, err := fs.Stat(rt.opts.Bundled, file+".lua"); err == nil {
			return survey.BuiltIn, survey.Script{}
		}
	}
	if found, _ := searchPath(file, templates); found != "" {
		return survey.LuaFile, FileChunk(found).Script("", 0)
	}
	if listed {
		return survey.BuiltIn, survey.Script{}
	}
	if found, _ := searchPath(file, strings.Split(cpath, ";")); found != "" {
		return survey.CModule, survey.Script{File: found}
	}
	return survey.Nowhere, survey.Script{}
}
