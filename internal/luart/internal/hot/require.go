package hot

import (
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// requireSite is the inline caches of a place that says require "name".
type requireSite struct{ function, loaded, module lval.Field }

// orLoadedModule returns call, which is e compiled. A handler requires its modules
// in every request, so require "name" first looks where that module was last time.
//
//go:noinline
func orLoadedModule(e *syntax.Call, call expr) expr {
	global, _ := syntax.Unwrap(e.Callee).(*syntax.Global)
	if global == nil || global.Name != "require" || e.Method != "" || len(e.Args) != 1 {
		return call
	}
	name, ok := syntax.Unwrap(e.Args[0]).(*syntax.String)
	if !ok {
		return call
	}
	s := &requireSite{lval.NewField(global.Name), lval.NewField("_LOADED"), lval.NewField(name.Value)}
	return func(a *frame) value {
		if s.function.Raw(a.Globals()).Kind() == lval.Requirer {
			if loaded := s.loaded.Raw(lval.TableOf(a.State().G.Registry)); loaded.IsTable() {
				if module := s.module.Raw(loaded.Table()); module.Truthy() {
					return module
				}
			}
		}
		return call(a)
	}
}
