// Package openssl is the native module under the bundled resty.openssl, resty.hmac,
// resty.rsa, resty.evp and luaossl. Those give it their documented interfaces. It
// only converts values: the work is done in the packages below it.
package openssl

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	bundled "gateway/lua"
)

// Modules returns the native module, which is no interface for scripts, and the Lua files that are built on it.
func Modules() []luart.Module {
	modules := []luart.Module{{Name: "resty.openssl.internal.native", Open: open}}
	// Walking an embedded folder cannot fail.
	_ = fs.WalkDir(bundled.Libraries(), ".", func(path string, _ fs.DirEntry, _ error) error {
		name, isLua := strings.CutSuffix(strings.ReplaceAll(path, "/", "."), ".lua")
		if isLua && (strings.Contains(name, "openssl") || slices.Contains([]string{"resty.hmac", "resty.rsa", "resty.evp"}, name)) {
			modules = append(modules, luart.Module{Name: name})
		}
		return nil
	})
	return modules
}

func open(L *lua.LState) lua.LValue {
	all := symmetricFunctions()
	for _, more := range []lval.Functions{numberFunctions(), keyFunctions(), documentFunctions(), nameFunctions()} {
		maps.Copy(all, more)
	}
	return all.Table(L)
}

// results is lval.ReturnOr for two values.
func results(L *lua.LState, first, second lua.LValue, err error) int {
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, first, second)
}
