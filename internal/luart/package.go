package luart

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const (
	// DefaultPath is what ";;" stands for in lua_package_path: OpenResty's folders,
	// then LuaJIT's and the system's.
	DefaultPath = "/usr/local/openresty/site/lualib/?.lua;/usr/local/openresty/site/lualib/?/init.lua;" +
		"/usr/local/openresty/lualib/?.lua;/usr/local/openresty/lualib/?/init.lua;./?.lua;" +
		"/usr/local/share/lua/5.1/?.lua;/usr/local/share/lua/5.1/?/init.lua;" +
		"/usr/local/openresty/luajit/share/lua/5.1/?.lua;/usr/local/openresty/luajit/share/lua/5.1/?/init.lua;" +
		"/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
	// DefaultCPath is the same for lua_package_cpath. It is searched only to explain a failure.
	DefaultCPath = "/usr/local/openresty/site/lualib/?.so;/usr/local/openresty/lualib/?.so;./?.so;" +
		"/usr/local/lib/lua/5.1/?.so"

	// bundledPrefix starts the chunk name of a bundled module.
	bundledPrefix = "@bundled/"
	noCModules    = "C modules cannot be loaded (see docs/lua.md)"
)

func registryTable(L *lua.LState, name string) *lua.LTable {
	t, ok := lval.GetString(L.G.Registry, name).(*lua.LTable)
	if !ok {
		t = lval.NewTable(0, 0)
		lval.SetString(L.G.Registry, name, t)
	}
	return t
}

func loadedTable(L *lua.LState) *lua.LTable { return registryTable(L, "_LOADED") }

func packageField(L *lua.LState, name string) lua.LValue {
	return lval.Index(L, registryTable(L, "_PACKAGE"), lua.LString(name))
}

// expandPath puts the defaults in place of ";;", first in the environment's value
// and then, with that result, in the configured one.
func expandPath(configured, variable, defaults string) string {
	for _, path := range []string{os.Getenv(variable), configured} {
		defaults = cmp.Or(strings.ReplaceAll(path, ";;", ";"+defaults+";"), defaults)
	}
	return defaults
}

func openPackage(L *lua.LState) {
	opts := &WorkerOf(L).rt.opts
	pkg := library(L, "package", []function{
		{"searchpath", packageSearchPath}, {"seeall", packageSeeAll},
		{"loadlib", func(L *lua.LState) int {
			return lval.Return(L, lua.LNil, lua.LString(noCModules), lua.LString("absent"))
		}},
	})
	loaders := lval.NewList([]lua.LValue{L.NewFunction(findPreloaded), L.NewFunction(findLua), L.NewFunction(findC)})
	lval.SetString(L.G.Registry, "_PACKAGE", pkg)
	lval.SetString(pkg, "loaded", loadedTable(L))
	lval.SetString(pkg, "preload", registryTable(L, "_PRELOAD"))
	lval.SetString(pkg, "loaders", loaders)
	lval.SetString(pkg, "searchers", loaders)
	lval.SetString(pkg, "config", lua.LString("/\n;\n?\n!\n-\n"))
	lval.SetString(pkg, "path", lua.LString(expandPath(opts.Path, "LUA_PATH", DefaultPath)))
	lval.SetString(pkg, "cpath", lua.LString(expandPath(opts.CPath, "LUA_CPATH", DefaultCPath)))
	setFunctions(L, L.G.Global, []function{{"module", baseModule}})
	lval.SetString(L.G.Global, "require", lval.NewBuiltin(baseRequire, lval.Requirer, quickRequire))
}

func findPreloaded(L *lua.LState) int {
	name := lval.CheckString(L, 1)
	preload, ok := packageField(L, "preload").(*lua.LTable)
	if !ok {
		lval.Error(L, "'package.preload' must be a table")
	}
	if loader := lval.Index(L, preload, L.Get(1)); !lval.IsNil(loader) {
		return lval.Return(L, loader)
	}
	if module, listed := WorkerOf(L).rt.modules[name]; listed && !module.Last && module.pushLoader(L) {
		return 1
	}
	return lval.Return(L, lua.LString("\n\tno field package.preload['"+name+"']"))
}

func (m Module) pushLoader(L *lua.LState) bool {
	if m.Open == nil {
		return pushBundled(L, m.Name)
	}
	lval.Push(L, L.NewFunction(func(L *lua.LState) int { return lval.Return(L, m.Open(L)) }))
	return true
}

func pushBundled(L *lua.LState, name string) bool {
	bundled := WorkerOf(L).rt.opts.Bundled
	if bundled == nil {
		return false
	}
	path := strings.ReplaceAll(name, ".", "/") + ".lua"
	source, err := fs.ReadFile(bundled, path)
	if err == nil {
		pushModule(L, name, source, bundledPrefix+path)
	}
	return err == nil
}

func pushModule(L *lua.LState, name string, source []byte, chunkName string) {
	code, err := WorkerOf(L).rt.code.compile(source, chunkName)
	if err != nil {
		loadingError(L, name, chunkName[1:], err.Error())
	}
	L.Push(WorkerOf(L).newFunction(L, code))
}

func loadingError(L *lua.LState, name, path, reason string) {
	lval.Errorf(L, "error loading module '%s' from file '%s':\n\t%s", name, path, reason)
}

func checkPath(L *lua.LState, field string) string {
	path, ok := lval.AsString(packageField(L, field))
	if !ok {
		lval.Errorf(L, "'package.%s' must be a string", field)
	}
	return path
}

func explicitTemplates(templates []string) []string {
	return slices.DeleteFunc(slices.Clone(templates), func(template string) bool {
		return strings.Contains(";"+DefaultPath+";", ";"+template+";")
	})
}

// findLua searches package.path, with the bundled modules ahead of its default
// folders: a user's own copy wins, and one that came with OpenResty does not.
func findLua(L *lua.LState) int {
	name := lval.CheckString(L, 1)
	file, templates := strings.ReplaceAll(name, ".", "/"), strings.Split(checkPath(L, "path"), ";")
	from := WorkerOf(L).codeSource()
	if path, _ := from.search(file, explicitTemplates(templates)); path == "" && !WorkerOf(L).rt.modules[name].Last && pushBundled(L, name) {
		return 1
	}
	path, tried := from.search(file, templates)
	if path == "" {
		return lval.Return(L, lua.LString(tried))
	}
	source, err := from.read(path)
	if err != nil {
		loadingError(L, name, path, err.Message)
	}
	pushModule(L, name, source, "@"+path)
	from.compiled(path, source)
	return 1
}

func findC(L *lua.LState) int {
	name := lval.CheckString(L, 1)
	if module := WorkerOf(L).rt.modules[name]; module.Last && module.pushLoader(L) {
		return 1
	}
	path, tried := searchPath(strings.ReplaceAll(name, ".", "/"), strings.Split(checkPath(L, "cpath"), ";"))
	if path != "" {
		loadingError(L, name, path, noCModules)
	}
	return lval.Return(L, lua.LString(tried))
}

func searchPath(file string, templates []string) (found, tried string) {
	for _, template := range templates {
		if template == "" {
			continue
		}
		path := strings.ReplaceAll(template, "?", file)
		if f, err := os.Open(path); err == nil {
			_ = f.Close()
			return path, ""
		}
		tried += "\n\tno file '" + path + "'"
	}
	return "", tried
}

func packageSearchPath(L *lua.LState) int {
	name, templates := lval.CheckString(L, 1), strings.Split(lval.CheckString(L, 2), ";")
	if separator := lval.OptString(L, 3, "."); separator != "" {
		name = strings.ReplaceAll(name, separator, lval.OptString(L, 4, "/"))
	}
	path, tried := searchPath(name, templates)
	if path == "" {
		return lval.Fail(L, tried)
	}
	return lval.Return(L, lua.LString(path))
}

func packageSeeAll(L *lua.LState) int {
	module := lval.CheckTable(L, 1)
	if lval.Metatable(L, module) == nil {
		module.Metatable = lval.NewTable(0, 1)
	}
	lval.SetString(lval.Metatable(L, module), "__index", L.Env)
	return 0
}

func baseModule(L *lua.LState) int {
	name := lval.CheckString(L, 1)
	module, ok := lval.GetString(loadedTable(L), name).(*lua.LTable)
	if !ok {
		module = L.Env
		for part := range strings.SplitSeq(name, ".") {
			if lval.IsNil(lval.GetString(module, part)) {
				lval.SetString(module, part, lval.NewTable(0, 0))
			}
			module, ok = lval.GetString(module, part).(*lua.LTable)
			if !ok {
				lval.Errorf(L, "name conflict for module '%s'", name)
			}
		}
		lval.SetString(loadedTable(L), name, module)
	}
	if lval.IsNil(lval.GetString(module, "_NAME")) {
		lval.SetString(module, "_M", module)
		lval.SetString(module, "_NAME", lua.LString(name))
		lval.SetString(module, "_PACKAGE", lua.LString(name[:strings.LastIndexByte(name, '.')+1]))
	}
	caller, ok := lval.FrameAt(L, 1)
	if !ok || caller.Function().IsG {
		lval.Error(L, "'module' not called from a Lua function")
	}
	caller.Function().Env = module
	for i := 2; i <= L.GetTop(); i++ {
		lval.Call1(L, L.Get(i), module)
	}
	return lval.Return(L, module)
}
